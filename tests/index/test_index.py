from dataclasses import astuple, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import GroundingError
from grounding.extractors.logits import with_gain_and_bias, with_shift_and_scale
from grounding.index.entries import DamagedEntryError
from grounding.index.segments import Segment, SegmentStore
from grounding.index.store import RegionIndex
from grounding.io.storage import Location
from grounding.regions import Regions
from grounding.video.segments import plan_spans
from grounding.video.values import Sampling, Seam, VideoFacts
from tests.builders import random_regions, with_views

FACTS = VideoFacts(160.0, 64, 48, 4000, 800, None)
REGIONS = with_views(random_regions(400))
SAMPLING = Sampling(240, 2)


def commit(index, first, end, regions=REGIONS):
    """As a decoder would that began counting frames 7 before its own."""
    store, origin = SegmentStore(index, "abcdef", index.find("abcdef")), max(10 * first - 7, 0)
    start, stop = (Seam(0.4 * n, n, 0.4 * n, 10 * n - origin) for n in (first, end))
    own = replace(regions, sampled_frames=regions.sampled_frames - origin)
    segment = Segment(
        start=start,
        end=stop if end < 400 else None,
        facts=replace(FACTS, frame_count=10 * end - origin),
        written=store.write(own[n : n + 16] for n in range(first, end, 16)),
        of_regions=store.of_regions,
    )
    store.commit(segment)
    return store.seal(store.committed())


@pytest.fixture
def index(tmp_path):
    index = RegionIndex(Location.parse(tmp_path), SAMPLING, "detector", "views")
    assert [commit(index, *span) for span in ((320, 400), (0, 160), (160, 320))] == [
        False,
        False,
        True,
    ]
    return index


def test_segments_in_any_order_give_back_what_was_kept_under_the_same_settings_only(
    index, tmp_path
):
    stored = index.find("abcdef")
    assert stored.facts == FACTS
    np.testing.assert_equal(astuple(Regions.join(list(stored.chunks()))), astuple(REGIONS))
    assert [len(chunk) for chunk in stored.chunks(70, 80)] == [160]
    assert replace(index, detector_hash="other").find("abcdef") is None
    assert not list(tmp_path.rglob("segment-*"))


def test_an_unfinished_entry_is_not_found(tmp_path):
    index = RegionIndex(Location.parse(tmp_path), SAMPLING, "detector", "views")
    commit(index, 0, 160)
    commit(index, 176, 400)
    assert index.find("abcdef") is None


def test_damage_is_noticed(index, tmp_path):
    folder = Path(index.regions_folder("abcdef").path)
    chunk, entry = next(folder.glob("*.safetensors")), folder / "entry.json"
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"!")
    with pytest.raises(DamagedEntryError):
        list(index.find("abcdef").chunks())
    entry.write_text(entry.read_text().replace(": 4000", ": 4001"))
    assert index.find("abcdef") is None


def test_an_index_that_cannot_be_written_is_not_the_videos_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GroundingError, match="cannot write to the region index"):
        commit(
            RegionIndex(Location.parse(tmp_path / "file"), SAMPLING, "detector", "views"), 0, 400
        )


def test_views_are_added_to_an_entry_and_leave_its_regions_alone(index, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.*")}
    viewing, viewed = replace(index, views_hash="siglip"), REGIONS
    assert viewing.find("abcdef").lacks_views
    assert [commit(viewing, *span, viewed) for span in ((0, 96), (96, 400))] == [False, True]
    stored = Regions.join(list(viewing.find("abcdef").chunks()))
    np.testing.assert_equal(astuple(stored), astuple(viewed))
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert replace(viewing, views_hash="another").find("abcdef").lacks_views


@given(st.integers(0, 999))
def test_the_detectors_logits_are_stored_exactly(seed):
    rng = np.random.default_rng(seed)
    published = {
        "shift": rng.normal(size=999).astype("f"),
        "scale": rng.gamma(4, 3, 999).astype("f"),
    }
    neutral = with_gain_and_bias(published)
    np.testing.assert_equal(with_gain_and_bias(with_shift_and_scale(neutral)), neutral)


@given(st.floats(0, 900), st.floats(1, 100), st.floats(1, 100), st.randoms())
def test_a_resumed_plan_fills_exactly_the_gaps_whatever_the_segment_length(
    duration_s, first_s, second_s, rng
):
    first = plan_spans(duration_s, first_s, SAMPLING, {})
    done = {span.first: span.end for span in first if rng.random() < 0.5}
    rest = [(span.first, span.end) for span in plan_spans(duration_s, second_s, SAMPLING, done)]
    starts, ends = zip(*sorted([*done.items(), *rest]), strict=True)
    assert (*starts, None) == (0, *ends)
