"""A video that is answered again: its rows change in one step, and old hits stay old."""

from datetime import UTC, datetime
from itertools import count

import pytest

from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.novelty import with_first_found
from grounding.results.schema import VideoRows, failed_rows
from grounding.results.writer import OutputWriter
from grounding.video.finding import VideoFile
from tests.builders import rows_of, tube, write_output
from tests.results.test_writer import Crash, Doomed

THEN, NOW = (datetime(2024, 5, day, tzinfo=UTC) for day in (1, 2))
ELSEWHERE = (0.6, 0.1, 0.9, 0.5)


@pytest.mark.parametrize(
    ("again", "expected"),
    [
        (rows_of("a", "A cat.", [tube(1, 8)]), [THEN]),
        (rows_of("a", "a cat", [tube(0, 5, 0.2)]), [THEN]),
        (rows_of("a", "a cat", [tube(0, 5, box=ELSEWHERE), tube(0, 5)]), [NOW, THEN]),
        (rows_of("a", "a cat", [tube(6, 9), tube(5, 6, 0.1)]), [NOW, None]),
        (rows_of("a", "a dog"), [NOW]),
        (rows_of("a", content_hash="overwritten"), [NOW]),
    ],
)
def test_a_hit_is_old_only_if_it_was_there_before(again, expected):
    first = rows_of("a")
    earlier = VideoRows(first.video, with_first_found(first, THEN, None))
    assert with_first_found(again, NOW, earlier)["first_found_at"].to_pylist() == expected


def test_a_crash_at_any_write_leaves_each_video_its_old_rows_or_its_new_ones(tmp_path):
    for writes in count():
        place = write_output(tmp_path / str(writes), [rows_of(name) for name in "abc"])
        writer = Doomed(folder := OutputFolder(Location.parse(place)), lambda: None, "model")
        writer.writes_left, has_crashed = writes, False
        writer.expect_again({"a", "b"})
        try:
            for names in ("ad", "b"):
                for name in names:
                    writer.add(rows_of(name, "a dog"))
                writer.commit()
        except Crash:
            has_crashed = True
        assert sorted(folder.tubes()["video_id"].to_pylist())[:3] == list("abc")
        if not has_crashed:
            break
    assert sorted(folder.tubes()["sentence"].to_pylist()) == ["a cat", *["a dog"] * 3]


def test_a_passing_failure_keeps_the_earlier_answers(tmp_path):
    folder = OutputFolder(Location.parse(write_output(tmp_path, [rows_of("a")])))
    (writer := OutputWriter(folder, lambda: None, "model")).expect_again({"a"})
    file = VideoFile("a", Location.parse("/archive/a"), Location.parse("/archive"), 10, 1)
    writer.add(failed_rows(file, "unreadable", "the disk is busy"))
    writer.commit()
    assert (folder.videos()["status"].to_pylist(), len(folder.tubes())) == (["ok"], 1)
