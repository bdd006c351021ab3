"""Recording times over several runs, in the output and in the catalogue."""

import json
import shutil
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import grounding
from grounding.bundles.default import no_display
from grounding.index.catalogue import catalogue_of
from grounding.jobs.launch import launch
from grounding.jobs.planning import times
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.query.models import stored_index
from grounding.video.values import TimeRule
from tests.commands import run, tiny_bundle, video_rows
from tests.footage import write_video

NAMED, COPY, PHONE = "door/20240501_213000.mp4", "door/20240502_080000.mp4", "phone/a.mp4"
IN_BERLIN = {
    NAMED: ("2024-05-01T19:30:00+00:00", ["time_from_path"]),
    COPY: ("2024-05-02T06:00:00+00:00", ["time_from_path"]),
    PHONE: ("2024-05-01T21:30:00+00:00", ["time_from_phone"]),
}


@pytest.fixture(scope="module")
def indexed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("times")
    frames = [np.full((48, 64, 3), (200, 30, 30), np.uint8)] * 25
    shutil.copy(write_video(folder / "videos" / NAMED, frames), folder / "videos" / COPY)
    tags = {"creation_time": "2024-05-01T21:30:01Z", "com.android.version": "14"}
    muxer = {"movflags": "use_metadata_tags"}
    write_video(folder / "videos" / PHONE, frames, tags=tags, muxer=muxer)
    options = ["--model", tiny_bundle(), "--preset", "fast", "--time-zone", "Europe/Berlin"]
    run("index", "videos", "--index", "index", *options, cwd=folder)
    return folder


@pytest.fixture
def folder(indexed, tmp_path):
    """The archive and its index, for one test to change."""
    shutil.copytree(indexed, tmp_path / "saved")
    yield indexed
    shutil.rmtree(indexed)
    (tmp_path / "saved").rename(indexed)


def index_again(folder, source="videos", **options):
    """Nothing may be left to detect, so no Ray starts."""
    settings = {"index": str(folder / "index"), "model": str(tiny_bundle()), "preset": "fast"}
    spec = make_spec(None, sources=str(folder / source), index_only=True, **settings, **options)
    assert launch(Planner(spec), no_display, no_display).processed == 0
    return stored_times(folder)


def stored_times(folder):
    """By id. The rows and the catalogue must agree."""
    (catalogue := catalogue_of(stored_index(str(tiny_bundle()), str(folder / "index")))).refresh()
    listed = {v.id: (v.facts.recorded_at, list(v.facts.notes)) for v in catalogue.videos.values()}
    for name, row in video_rows(folder / "index/indexing").items():
        at, notes = listed[name]
        assert (row["recorded_at"], row["notes"]) == (at and datetime.fromisoformat(at), notes)
    return listed


def test_copies_have_their_own_times_and_their_entry_has_neither(folder):
    assert stored_times(folder) == IN_BERLIN
    entries = [json.loads(file.read_text())["entry"] for file in folder.rglob("entry.json")]
    assert {entry["facts"]["recorded_at"] for entry in entries} == {None}


def test_a_zone_holds_until_another_is_given_and_no_file_is_read_for_it(folder, monkeypatch):
    monkeypatch.setattr(times, "read_stated_time", pytest.fail)
    assert index_again(folder) == IN_BERLIN
    in_tokyo = index_again(folder, time_zone="Asia/Tokyo")
    assert (in_tokyo[NAMED][0], in_tokyo[PHONE]) == ("2024-05-01T12:30:00+00:00", IN_BERLIN[PHONE])
    assert index_again(folder) == in_tokyo


def test_a_zone_for_one_source_spares_the_others_and_passes_to_its_new_videos(folder):
    assert index_again(folder, "videos/phone", time_zone="Asia/Tokyo") == IN_BERLIN
    for camera in ("door", "phone"):
        write_video(folder / "videos" / camera / "june/new.mp4", [np.zeros((48, 64, 3), np.uint8)])
    settings = {"index": str(folder / "index"), "model": str(tiny_bundle()), "sentences": "a cat"}
    spec = make_spec(None, sources=str(folder / "videos"), output=str(folder / "out"), **settings)
    rules = {video.id: video.time_rule for video in Planner(spec).plan().todo}
    assert rules["door/june/new.mp4"] == rules[NAMED] == TimeRule("Europe/Berlin")
    assert rules["phone/june/new.mp4"] == TimeRule("Asia/Tokyo")


def test_an_older_output_does_not_set_the_indexs_times_back(folder):
    older = shutil.copytree(folder / "index/indexing", folder / "older")
    in_tokyo = index_again(folder, time_zone="Asia/Tokyo")
    assert index_again(folder, "videos/phone", output=str(older)) == in_tokyo
    assert video_rows(older)[NAMED]["recorded_at"].isoformat() == in_tokyo[NAMED][0]


def test_a_rename_or_a_pattern_changes_the_time(folder):
    name = "door/03.06.2024 0700.mp4"
    (folder / "videos" / COPY).rename(folder / "videos" / name)
    assert index_again(folder)[name] == (None, [])
    by_pattern = ("2024-06-03T05:00:00+00:00", ["time_from_pattern"])
    assert index_again(folder, time_pattern="%d.%m.%Y %H%M")[name] == by_pattern
    (folder / "videos").rename(folder / "moved")
    assert index_again(folder, "moved")[name] == by_pattern
    assert index_again(folder, "moved", time_pattern="")[name] == (None, [])


def test_an_earlier_releases_times_are_read_again_once(folder, monkeypatch):
    end = "2024-05-01T21:30:01+00:00"  # what it took for the start
    for file in folder.glob("index/**/videos/*.parquet"):
        table = pq.read_table(file)
        if "facts" in table.column_names:
            facts = [json.loads(text) for text in table["facts"].to_pylist()]
            for values in facts:
                del values["stated_time"], values["time_rule"]
            old = {"facts": [json.dumps(f | {"recorded_at": end, "notes": []}) for f in facts]}
        else:
            table = table.drop_columns(["stated_time", "time_rule"])
            old = {"recorded_at": [None] * len(table), "notes": [[]] * len(table)}
        for name, values in old.items():
            field, place = table.field(name), table.column_names.index(name)
            table = table.set_column(place, field, pa.array(values, field.type))
        pq.write_table(table, file)
    assert index_again(folder, time_zone="Europe/Berlin") == IN_BERLIN
    monkeypatch.setattr(times, "read_stated_time", pytest.fail)
    assert index_again(folder) == IN_BERLIN


def test_grounding_one_video_keeps_the_indexs_zone(folder):
    new = shutil.copy(folder / "videos" / NAMED, folder / "videos/door/20240503_120000.mp4")
    settings = {"index": folder / "index", "model": tiny_bundle(), "preset": "fast"}
    for video in (folder / "videos" / NAMED, new):
        grounding.ground(video, "a cat", **settings)
    added = {new.name: ("2024-05-03T10:00:00+00:00", ["time_from_path"])}
    assert stored_times(folder) == IN_BERLIN | added
