import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from grounding.stgrn.graph.linking import link
from grounding.stgrn.graph.windows import WHOLE_VIDEO, cut_windows
from tests.builders import put, random_regions, with_views


@given(st.integers(1, 25), st.integers(0, 99))
def test_a_value_is_interpolated_along_each_track_and_within_each_shot(frames, seed):
    regions = random_regions(frames, 3, seed, cuts=[3 * (seed % 5 + 1)])
    put(regions, 0, "dog", 1, slice(seed % 4, None), (0.1, 0.1, 0.4, 0.4))
    graph = link(with_views(regions))
    viewed = np.searchsorted(regions.times_s, graph.regions.views.times_s)
    for groups, interpolation in (
        (graph.tracks.ids, graph.views.at_regions),
        (np.cumsum(regions.cuts)[:, None], graph.views.at_frames),
    ):
        values = np.random.default_rng(seed).random(groups[viewed].shape)
        got = interpolation(values.ravel())
        for (frame, slot), group in np.ndenumerate(groups):
            rows, slots = np.nonzero(groups[viewed] == group)
            assert interpolation.is_viewed[frame, slot] == bool(len(rows))
            if len(rows):
                expected = np.interp(frame, viewed[rows], values[rows, slots])
                assert abs(got[frame, slot] - expected) < 1e-5


@given(st.integers(1, 60), st.integers(1, 20))
def test_each_window_has_the_views_that_cover_it_once(frames, chunk):
    regions = with_views(random_regions(frames))
    chunks = (regions[n : n + chunk] for n in range(0, frames, chunk))
    for window in cut_windows(chunks, [WHOLE_VIDEO], frames=10, overlap=3):
        covers_s, edges_s = window.regions.views.covers_s, window.regions.edges_s
        assert covers_s[0, 0] <= edges_s[0] < covers_s[0, 1]
        assert covers_s[-1, 0] < edges_s[-1] <= covers_s[-1, 1]
        np.testing.assert_array_equal(covers_s[1:, 0], covers_s[:-1, 1])
