import json
import os
from dataclasses import asdict, replace
from itertools import count, product

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grounding.index.catalogue import TRACKS, Catalogue, CatalogueVideo
from grounding.io.storage import Location
from grounding.video.values import Sampling, VideoFacts

FACTS = VideoFacts(2.0, 64, 48, 50, 10, None, notes=("monochrome",))


def video(address, content, name=None):
    return CatalogueVideo(address, name or address, content, content, Sampling(240, 2), FACTS)


def tracks_of(item):
    lists = {f.name: [0] * f.type.list_size for f in TRACKS if pa.types.is_fixed_size_list(f.type)}
    return pa.Table.from_pylist([lists | {"summary": item.summary, "window": 0}] * 2, TRACKS)


def opened(folder):
    (catalogue := Catalogue(Location.parse(folder))).refresh()
    return catalogue


def shown(folder):
    return {item.id: (item.address, item.content_hash) for item in opened(folder).distinct_videos()}


STEPS = st.tuples(
    st.integers(0, 1), st.sampled_from("abc"), st.sampled_from(["1", "2", "remove", "merge"])
)


@settings(max_examples=20)
@given(st.lists(STEPS, max_size=10))
def test_a_reader_has_the_latest_of_what_two_writers_add_remove_and_merge(tmp_path_factory, steps):
    folder, expected = tmp_path_factory.mktemp("index"), {}
    *writers, reader = (opened(folder) for _ in range(3))
    for writer, address, action in steps:
        if action == "merge":
            writers[writer].tidy()
        elif action == "remove":
            writers[writer].add([], removed=[address])
            expected.pop(address, None)
        else:
            expected[address] = video(address, action)
            writers[writer].add([expected[address]])
        reader.refresh()
        assert reader.videos == opened(folder).videos == expected


def test_namesakes_keep_their_ids_and_a_remounted_video_is_listed_once(tmp_path):
    for disk, content in ("x1", "y2", "x1", "x3", "z3"):
        opened(tmp_path).add([video(f"/{disk}/a.mp4", content, "a.mp4")])
    assert shown(tmp_path) == {"a.mp4": ("/z/a.mp4", "3"), "y/a.mp4": ("/y/a.mp4", "2")}
    opened(tmp_path).add([], removed=["/x/a.mp4", "/z/a.mp4"])
    opened(tmp_path).add([video("/w/a.mp4", "4", "a.mp4")])
    assert set(shown(tmp_path)) == {"y/a.mp4", "w/a.mp4"}


def write_as_released(folder, written_ns, address, content):
    row = {"address": address, "id": "a.mp4", "content_hash": content, "entry_hash": content}
    row |= {"sampling": json.dumps(asdict(Sampling(240, 2))), "facts": json.dumps(asdict(FACTS))}
    (folder / "videos").mkdir(exist_ok=True)
    table = pa.Table.from_pylist([row | {"is_gone": False, "written_ns": written_ns}])
    pq.write_table(table, folder / "videos" / f"{os.urandom(16).hex()}.parquet")


@settings(max_examples=15)
@given(st.lists(st.tuples(st.sampled_from("xyz"), st.sampled_from(["1", "2", "3", None]))))
def test_a_released_catalogue_keeps_the_ids_that_it_showed(tmp_path_factory, history):
    folder, latest, expected = tmp_path_factory.mktemp("index"), {}, {}
    for number, (disk, content) in enumerate(history[:6], 1):
        write_as_released(folder, number, address := f"/{disk}/a.mp4", content)
        latest.pop(address, None)
        latest |= {address: content} if content else {}
    for address, content in latest.items():  # as commit 412dfe8 showed them
        is_first = expected.get("a.mp4", (address, content))[1] == content
        expected["a.mp4" if is_first else address] = address, content
    assert shown(folder) == expected
    for address, content in expected.values():
        opened(folder).add([video(address, content, "a.mp4")])
        opened(folder).tidy()
        assert shown(folder) == expected


def interrupt(monkeypatch, write_number, other):
    """Call `other` just before that write or deletion. The list says whether it came to that."""
    calls, happened = count(), []
    for method in ("write", "delete"):

        def counted(*arguments, real=getattr(Location, method)):  # noqa: B008
            if not happened and next(calls) == write_number:
                happened.append(True)
                other()
            return real(*arguments)

        monkeypatch.setattr(Location, method, counted)
    return happened


@pytest.mark.parametrize("moment", range(5))
def test_an_id_that_a_search_has_seen_stays_when_a_slower_job_lands(tmp_path, monkeypatch, moment):
    slow, quick = (video(f"/{disk}/a.mp4", disk, "a.mp4") for disk in "xy")
    seen = {}

    def other():
        opened(tmp_path).add([quick], [tracks_of(quick)])
        seen.update(shown(tmp_path))
        assert not opened(tmp_path).unrecorded(opened(tmp_path).summaries())

    happened = interrupt(monkeypatch, moment, other)
    opened(tmp_path).add([slow], [tracks_of(slow)])
    assert happened
    assert seen.items() <= shown(tmp_path).items()
    assert sorted(shown(tmp_path).values()) == [("/x/a.mp4", "x"), ("/y/a.mp4", "y")]
    assert not any(name.startswith("/") for name in shown(tmp_path))


def row_counts(folder):
    logs = ("tracks", "videos", "videos-copy")
    return [sum(len(pq.read_table(f)) for f in (folder / n).glob("*.parquet")) for n in logs]


@pytest.mark.parametrize(("moment", "is_killed"), list(product(range(0, 9, 2), (False, True))))
def test_merges_that_meet_or_are_killed_leave_each_row_once(
    tmp_path, monkeypatch, moment, is_killed
):
    for item in (video("a", "1"), video("b", "2")):
        opened(tmp_path).add([item], [tracks_of(item)])

    def other():
        if is_killed:
            (tmp_path / "tracks" / f".{'0' * 32}.tmp").write_bytes(b"half a file")
            raise KeyboardInterrupt
        opened(tmp_path).tidy()

    assert (happened := interrupt(monkeypatch, moment, other)) == []
    try:
        opened(tmp_path).tidy()
    except KeyboardInterrupt:
        opened(tmp_path).tidy()
    assert happened
    assert row_counts(tmp_path) == [4, 2, 2]
    assert len([file for file in tmp_path.rglob("*") if file.is_file()]) == 3


def test_a_writer_whose_unfinished_file_is_cleared_away_writes_it_again(tmp_path, monkeypatch):
    real, calls = os.fsync, count()

    def fsync(number):
        if next(calls) == 1:  # the first write is the claim
            opened(tmp_path).tidy()
        real(number)

    monkeypatch.setattr(os, "fsync", fsync)
    opened(tmp_path).add([item := video("a", "1")], [tracks_of(item)])
    assert row_counts(tmp_path) == [2, 1, 1]


@pytest.mark.parametrize("log", ["videos", "videos-copy"])
def test_either_copy_of_the_records_mends_the_other(tmp_path, log):
    items = [video("/x/a.mp4", "1", "a.mp4"), video("/y/a.mp4", "2", "a.mp4")]
    opened(tmp_path).add(items)
    (file,) = (tmp_path / log).iterdir()
    file.write_bytes(file.read_bytes()[:-9])
    assert opened(tmp_path).distinct_videos() == [items[0], replace(items[1], id="y/a.mp4")]
    assert opened(tmp_path).damaged_records() == []
    opened(tmp_path).tidy()
    assert row_counts(tmp_path) == [0, 2, 2]
