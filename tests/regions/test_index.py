from dataclasses import astuple, replace

import numpy as np
import pytest

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.regions.index import DamagedEntryError, RegionIndex
from grounding.regions.values import Regions
from grounding.video.values import Sampling, VideoFacts
from tests.builders import random_regions, with_views

FACTS = VideoFacts(160.0, 64, 48, 4000, 800, None)
REGIONS = random_regions(400)
SAMPLING = Sampling(240, 2)


def keeping(index):
    return index.store("abcdef", (REGIONS[n : n + 16] for n in range(0, 400, 16)), lambda: FACTS)


@pytest.fixture
def index(tmp_path):
    index = RegionIndex(Location.parse(tmp_path), SAMPLING, "detector", None)
    list(keeping(index))
    return index


def test_an_entry_gives_back_what_was_kept_under_the_same_settings_only(index, tmp_path):
    stored = index.find("abcdef")
    assert stored.facts == FACTS
    np.testing.assert_equal(astuple(Regions.join(list(stored.chunks()))), astuple(REGIONS))
    assert [len(chunk) for chunk in stored.chunks(70, 80)] == [160]
    assert replace(index, detector_hash="other").find("abcdef") is None


def test_an_unfinished_entry_is_not_found(tmp_path):
    index = RegionIndex(Location.parse(tmp_path), SAMPLING, "detector", None)
    assert len(list(zip(range(20), keeping(index), strict=False))) == 20
    assert index.find("abcdef") is None


def test_damage_is_noticed(index, tmp_path):
    chunk, entry = next(tmp_path.rglob("000001.*")), next(tmp_path.rglob("entry.json"))
    chunk.write_bytes(chunk.read_bytes()[:-1] + b"!")
    with pytest.raises(DamagedEntryError):
        list(index.find("abcdef").chunks())
    entry.write_text(entry.read_text().replace("4000", "4001"))
    assert index.find("abcdef") is None


def test_an_index_that_cannot_be_written_is_not_the_videos_fault(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(GroundingError, match="cannot write to the region index"):
        list(keeping(RegionIndex(Location.parse(tmp_path / "file"), SAMPLING, "detector", None)))


def test_views_are_added_to_an_entry_and_leave_its_regions_alone(index, tmp_path):
    before = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.*")}
    viewing = replace(index, views_hash="siglip")
    assert viewing.find("abcdef").lacks_views
    chunks = [with_views(REGIONS[n : n + 40]) for n in range(0, 400, 40)]
    list(viewing.store("abcdef", chunks, lambda: FACTS, only_views=True))
    stored = Regions.join(list(viewing.find("abcdef").chunks()))
    np.testing.assert_equal(astuple(stored), astuple(Regions.join(chunks)))
    assert {file: file.stat().st_mtime_ns for file in before} == before
    assert next(index.find("abcdef").chunks()).views is None
    assert replace(viewing, views_hash="another").find("abcdef").lacks_views


@pytest.mark.parametrize(("width", "serves"), [(640, True), (1920, False)])
def test_an_entry_without_tiles_serves_only_a_picture_too_small_for_them(index, width, serves):
    list(index.store("other", [REGIONS], lambda: replace(FACTS, width=width, height=width // 2)))
    tiling = replace(index, sampling=replace(SAMPLING, tiles=True))
    assert (tiling.find("other") is not None) == serves
