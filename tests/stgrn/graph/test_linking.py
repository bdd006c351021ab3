import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.geometry import iou
from grounding.stgrn.graph.edges import temporal_edges
from grounding.stgrn.graph.tracks import track_regions
from grounding.stgrn.graph.windows import cut_windows
from tests.builders import put, random_regions


@given(st.integers(1, 13), st.integers(0, 99), st.lists(st.integers(1, 12), max_size=2))
def test_temporal_edges_follow_equation_2(frames, seed, cuts):
    regions = random_regions(frames, seed=seed, cuts=cuts)
    edges, vectors, boxes = (
        temporal_edges(regions),
        regions.embeddings.astype(np.float32),
        regions.boxes_xyxy,
    )
    for t, i, step in product(range(frames), range(4), range(-5, 6)):
        k = t + step
        if not 0 <= k < frames or any(min(t, k) < cut <= max(t, k) for cut in cuts):
            expected = -1
        elif step == 0:
            expected = i
        else:
            expected = np.argmax(
                [
                    vectors[t, i] @ vectors[k, j] + 0.8 / abs(step) * iou(boxes[t, i], boxes[k, j])
                    for j in range(4)
                ]
            )
        assert edges[t, i, step + 5] == expected


def test_tracks_survive_crossing_and_a_miss_and_end_at_a_cut():
    regions, seen = random_regions(20, cuts=[15]), np.delete(np.arange(20), 7)
    path = np.linspace(0, 0.8, 20)[:, None] * (1, 0, 1, 0) + (0, 0.3, 0.2, 0.8)
    put(regions, 0, "dog", 1, seen, path[seen])
    put(regions, 1, "car", 2, slice(None), path[::-1])
    ids = track_regions(regions).ids
    assert len(set(ids[seen[seen < 15], 0])) == len(set(ids[:15, 1])) == 1
    assert len({ids[0, 0], ids[0, 1], ids[15, 0], ids[15, 1]}) == 4


def person_at(x):
    return np.multiply.outer(x, (1, 0, 1, 0)) + np.array([0, 0.4, 0.06, 0.6])


@pytest.mark.parametrize("missed", [0, 1, 3])
def test_a_track_ends_where_either_of_two_look_alikes_could_continue_it(missed):
    regions, later = random_regions(10), slice(4 + missed, None)
    put(regions, 0, "man", 0, slice(4), person_at(0.5))
    put(regions, 1, "man", 0, later, person_at(0.37))
    put(regions, 2, "man", 0, later, person_at(0.64))
    ids = track_regions(regions).ids
    assert len({*ids[:4, 0], *ids[later, 1], *ids[later, 2]}) == 3


def test_a_newcomer_is_given_to_neither_of_two_look_alikes_who_have_gone():
    regions = random_regions(10)
    put(regions, 0, "man", 0, slice(4), person_at(0.37))
    put(regions, 1, "man", 0, slice(4), person_at(0.64))
    put(regions, 2, "man", 0, slice(5, None), person_at(0.5))
    ids = track_regions(regions).ids
    assert len({*ids[:4, 0], *ids[:4, 1], *ids[5:, 2]}) == 3


@pytest.mark.parametrize("missed", [0, 1, 3])
def test_a_lone_person_stays_one_track_through_a_dash_and_a_second_box(missed):
    regions, later = random_regions(10), slice(4 + missed, None)
    put(regions, 0, "man", 0, slice(4), person_at(0.5))
    put(regions, 0, "man", 0, later, person_at(0.37))
    put(regions, 1, "man", 0, later, person_at(0.36))
    ids = track_regions(regions).ids
    assert len({*ids[:4, 0], *ids[later, 0]}) == 1


def test_look_alikes_who_walk_abreast_keep_their_tracks_through_a_miss():
    regions, seen = random_regions(12, count=8), np.delete(np.arange(12), 6)
    # The background stays still, or their walk would be taken for the camera's move.
    regions.boxes_xyxy[:, 3:] = regions.boxes_xyxy[0, 3:]
    regions.embeddings[:, 3:] = regions.embeddings[0, 3:]
    for slot in range(3):
        put(regions, slot, "man", 0, seen, person_at(0.1 * slot + 0.03 * seen))
    ids = track_regions(regions).ids[seen, :3]
    assert (ids == ids[0]).all()


ranges = st.tuples(st.floats(0, 30), st.floats(0.01, 40)).map(lambda r: (r[0], r[0] + r[1]))


@given(st.integers(1, 90), st.integers(1, 17), st.sets(ranges, min_size=1, max_size=4))
def test_windows_hold_each_range_in_order_and_overlap(frames, chunk, ranges_s):
    regions = random_regions(frames, count=1)
    chunks = (regions[n : n + chunk] for n in range(0, frames, chunk))
    every = list(cut_windows(chunks, ranges_s, frames=20, overlap=5))
    for start_s, end_s in ranges_s:
        windows = [window for window in every if window.range_s == (start_s, end_s)]
        wanted = [
            t
            for t, both in zip(regions.times_s, regions.sampled_times_s, strict=True)
            if any(start_s <= s < end_s for s in both)
        ]
        assert [
            t for n, w in enumerate(windows) for t in w.regions.times_s[5 if n else 0 :]
        ] == wanted
        assert all(len(w.regions) <= 20 and w.is_only == (len(windows) == 1) for w in windows)
        starts_s = [*(w.regions.covers_s[0, 0] for w in windows[1:]), np.inf]
        assert [w.next_start_s for w in windows] == starts_s[: len(windows)]


def test_a_thousand_overlapping_ranges_take_the_memory_of_one():
    regions = random_regions(300, count=20)

    def peak_bytes(count):
        tracemalloc.start()
        chunks = (regions[n : n + 16] for n in range(0, 300, 16))
        assert (
            sum(1 for _ in cut_windows(chunks, [(n / 100, 200.0) for n in range(count)]))
            == 2 * count
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(1000) < 2 * peak_bytes(1)
