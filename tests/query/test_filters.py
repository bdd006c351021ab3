from dataclasses import replace
from datetime import UTC, datetime
from unicodedata import normalize

import pytest

from grounding.index.catalogue import CatalogueVideo
from grounding.io.storage import Location
from grounding.io.times import wall_clock
from grounding.query.filters import Filters
from grounding.video.finding import VideoFile
from grounding.video.names import VideoNames
from grounding.video.values import VideoFacts

FORMS = ("NFC", "NFD")


def video_named(name):
    facts = VideoFacts(12.0, 320, 136, 120, 60, None)
    return CatalogueVideo(f"/archive/{name}", name, "hash", "hash", None, facts)


@pytest.mark.parametrize("stored", FORMS)
@pytest.mark.parametrize("typed", FORMS)
@pytest.mark.parametrize("pattern", ["Küche", "K?che/*.mp4", "/archive/Küche", "Küche/Tür.mp4"])
def test_a_name_matches_in_either_unicode_form(stored, typed, pattern):
    name, pattern = normalize(stored, "Küche") + "/Tür.mp4", normalize(typed, pattern)
    assert Filters.of(pattern).takes(video_named(name))
    assert not Filters.of(pattern).takes(video_named("Kueche/Tür.mp4"))
    file = VideoFile(name, Location.parse(f"/archive/{name}"), Location.parse("/archive"), 0, 0)
    assert VideoNames([file]).matching(pattern, "") == {name}


def test_a_glob_takes_whole_names_unless_parts_are_asked_for():
    videos = list(map(video_named, ["cam1/a.mp4", "cam10/a.mp4", "yard/b.mkv"]))

    def taken(pattern, takes_parts):
        filters = replace(Filters.of(pattern), takes_parts=takes_parts)
        return [video.id for video in videos if filters.takes(video)]

    assert taken("cam1", False) == ["cam1/a.mp4"]
    assert taken("AM1", True) == ["cam1/a.mp4", "cam10/a.mp4"]
    assert taken("*.mkv", True) == taken("*.mkv", False) == ["yard/b.mkv"]


@pytest.mark.parametrize("form", ["{}", "{} UTC", " {}\u00a0UTC\n"])
def test_a_time_as_hits_show_it_is_a_time(form):
    shown = form.format(wall_clock("2024-05-01T21:30:04.250Z"))
    assert Filters.of(since=shown).since == datetime(2024, 5, 1, 21, 30, 4, tzinfo=UTC)
