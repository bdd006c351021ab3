from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.geometry import iou, pairwise_iou
from grounding.stgrn.tubes.paths import best_path, greedy_path
from grounding.stgrn.tubes.spans import best_run, gainful_runs
from tests.builders import random_boxes


@given(st.integers(2, 5), st.integers(1, 4), st.integers(0, 999))
def test_viterbi_finds_the_best_of_all_paths(frames, count, seed):
    rng = np.random.default_rng(seed)
    scores, boxes = 0.2 * rng.random((frames, count)), random_boxes(rng, frames, count)

    def energy(path):
        return np.mean(
            [
                scores[t, path[t]]
                + scores[t + 1, path[t + 1]]
                + 0.2 * iou(boxes[t, path[t]], boxes[t + 1, path[t + 1]])
                for t in range(frames - 1)
            ]
        )

    best = max(map(energy, product(range(count), repeat=frames)))
    assert energy(best_path(scores, pairwise_iou(boxes[:-1], boxes[1:]))) == pytest.approx(best)


def test_greedy_jumps_where_viterbi_stays_and_one_frame_takes_its_best():
    scores, links = np.array([[0.9, 0.1], [0.5, 0.6], [0.9, 0.1]]), np.tile(np.eye(2), (2, 1, 1))
    assert greedy_path(scores).tolist() == [0, 1, 0]
    assert best_path(scores, links).tolist() == [0, 0, 0]
    assert best_path(scores[1:2], links[:0]).tolist() == [1]


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=12))
def test_runs_have_the_highest_sum_and_take_in_every_gain_once(gains):
    best = max(sum(gains[a:b]) for a in range(len(gains)) for b in range(a + 1, len(gains) + 1))
    assert sum(gains[slice(*best_run(np.array(gains)))]) == best
    covered = [n for run in gainful_runs(np.array(gains)) for n in range(*run)]
    assert len(covered) == len(set(covered))
    assert {n for n, gain in enumerate(gains) if gain > 0} <= set(covered)
