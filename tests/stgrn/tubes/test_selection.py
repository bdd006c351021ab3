from dataclasses import replace

import numpy as np
import pytest

from grounding.stgrn.graph.linking import link
from grounding.stgrn.tubes.selection import Selector
from grounding.stgrn.tubes.spans import anchors
from grounding.stgrn.tubes.values import Scores
from tests.builders import put, random_regions

HERE, THERE = (0.1, 0.4, 0.2, 0.7), (0.7, 0.4, 0.8, 0.7)


@pytest.mark.parametrize("follow_tracks", [True, False])
def test_no_tube_covers_a_gap_in_the_recording(follow_tracks):
    regions, late_s = random_regions(10, cuts=[4]), 3600.0 * (np.arange(10) >= 4)
    regions.boxes_xyxy[:], regions.embeddings[:] = regions.boxes_xyxy[0], regions.embeddings[0]
    regions = replace(
        regions,
        times_s=regions.times_s + late_s,
        covers_s=regions.covers_s + late_s[:, None],
        sampled_times_s=regions.sampled_times_s + late_s[:, None],
    )
    logits = np.tile([5.0, -5, -5, -5], (10, 1))
    scores = Scores(np.zeros((10, 1)), anchors(10, [100]), logits, logits)
    tubes = Selector(link(regions), follow_tracks=follow_tracks).tubes(scores, most=4)
    assert (tubes[0].start_s, tubes[0].end_s) == pytest.approx((3601.6, 3604))
    assert not follow_tracks or (tubes[1].start_s, tubes[1].end_s) == pytest.approx((0, 1.6))
    assert all(tube.end_s - tube.start_s < 4 for tube in tubes)


def pick_of(regions, logits):
    frames = len(regions)
    scores = Scores(np.zeros((frames, 1)), anchors(frames, [100]), logits, logits)
    return Selector(link(regions)).pick_within(scores, 0, frames)


@pytest.mark.parametrize(("arrival", "end"), [(9, 20), (16, 8)])
def test_another_track_carries_on_in_the_same_place_only_if_it_comes_soon(arrival, end):
    regions, logits = random_regions(20), np.full((20, 4), -9.0)
    put(regions, 0, "man", 0, slice(8), HERE)
    put(regions, 1, "dog", 1, slice(arrival, None), HERE)
    logits[:8, 0], logits[arrival:, 1] = 5, 0
    pick = pick_of(regions, logits)
    assert (pick.start, pick.end) == (0, end)


def test_someone_who_was_seen_elsewhere_does_not_carry_on_by_taking_the_place():
    regions, logits = random_regions(12), np.full((12, 4), -9.0)
    put(regions, 0, "man", 0, slice(8), HERE, colour=1)
    put(regions, 1, "woman", 0, slice(None), np.linspace(THERE, HERE, 12), colour=2)
    logits[:8, 0], logits[:, 1] = 5, 0
    assert pick_of(regions, logits).end == 8


def test_a_tube_keeps_its_own_boxes_while_a_look_alike_scores_higher():
    regions, logits = random_regions(20), np.full((20, 4), -9.0)
    there_and_back = np.sin(np.linspace(0, np.pi, 20))[:, None] * (0.3, 0, 0.3, 0)
    put(regions, 0, "man", 0, slice(None), there_and_back + HERE)
    put(regions, 1, "man", 0, slice(None), THERE)
    logits[:, 0], logits[7:13, :2] = 5, (-1, 5)
    pick = pick_of(regions, logits)
    assert (pick.frames.tolist(), pick.regions.tolist()) == (list(range(20)), [0] * 20)
