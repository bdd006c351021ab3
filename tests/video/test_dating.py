"""Recording times from files, names and patterns, and which of them wins."""

import struct
from datetime import UTC, datetime, timedelta
from uuid import UUID

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.jobs.spec import make_spec
from grounding.video.dates import header_time
from grounding.video.dating import read_stated_time, recording_time
from grounding.video.values import StatedTime, TimeRule
from tests.footage import write_video

AT = datetime(2024, 5, 1, 21, 30, tzinfo=UTC)
AT_IN_BERLIN = datetime(2024, 5, 1, 19, 30, tzinfo=UTC)
WRITTEN = {"creation_time": "2024-05-01T21:30:00Z"}
GREY = [np.full((48, 64, 3), 99, np.uint8)] * 50


def time_of(path, **rule):
    with path.open("rb") as file:
        return recording_time(read_stated_time(file), str(path), TimeRule(**rule))


def by_name(path, **rule):
    return recording_time(StatedTime(), f"/archive/{path}", TimeRule(**rule))[0]


def by_tags(tags, fps=25, **rule):
    return recording_time(header_time(tags, 2.0, fps), "/a.mp4", TimeRule(**rule))[0]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_header_in_utc_needs_no_zone(name, tmp_path):
    path = write_video(tmp_path / name, GREY, tags=WRITTEN)
    assert time_of(path) == time_of(path, zone="Asia/Tokyo") == (AT, "time_from_header")
    assert time_of(write_video(path, GREY)) == (None, None)


def test_an_android_header_holds_the_end(tmp_path):
    tags = {"creation_time": "2024-05-01T21:30:02Z", "com.android.version": "14"}
    name, muxer = "VID_20240501_233000.mp4", {"movflags": "use_metadata_tags"}
    path = write_video(tmp_path / name, GREY, tags=tags, muxer=muxer)
    assert time_of(path) == (AT, "time_from_phone")


@pytest.mark.parametrize(("maker", "later_s"), [("GoPro AVC", 4), ("VideoHandler", 0)])
def test_only_a_gopro_chapter_is_timed_by_its_timecode(maker, later_s, tmp_path):
    def prepare(stream):
        stream.metadata.update(handler_name=maker, timecode="21:30:04:00")

    path = write_video(tmp_path / "GH020042.MP4", GREY, tags=WRITTEN, prepare=prepare)
    assert time_of(path)[0] == AT + timedelta(seconds=later_s)


@pytest.mark.parametrize(
    ("header", "timecode", "fps", "expected"),
    [
        ("01T23:55:00", "00:06:00:00", 25, "02T00:06:00"),
        ("01T10:00:36", "10:00:00:00", 60_000 / 1001, "01T10:00:36"),  # 36,000 s times 1.001
        ("01T09:50:00", "10:00:00;00", 30_000 / 1001, "01T10:00:00"),
        ("01T17:20:00", "09:20:00:00", 25, "01T17:20:00"),  # a header in UTC, and a local timecode
        ("01T17:20:00", "19:20:00:00", 25, "01T17:20:00"),
        ("01T08:00:00", "00:00:00:00", 25, "01T08:00:00"),  # it is no time of day
    ],
)
def test_a_timecode_is_read_as_a_time_of_day(header, timecode, fps, expected):
    tags = {"creation_time": f"2024-05-{header}Z", "handler_name": "GoPro", "timecode": timecode}
    assert by_tags(tags, fps) == datetime.fromisoformat(f"2024-05-{expected}Z")


def test_dv_has_its_time_in_its_frames(tmp_path):
    frames = [np.zeros((576, 720, 3), np.uint8)] * 2
    path = write_video(tmp_path / "tape.dv", frames, codec="dvvideo", tags=WRITTEN)
    assert time_of(path) == (AT, "time_from_frames")
    assert time_of(path, zone="Europe/Berlin")[0] == AT_IN_BERLIN
    assert time_of(write_video(tmp_path / "a.avi", frames, codec="dvvideo")) == (None, None)


def test_dav_has_its_time_in_its_frames(tmp_path):
    options = {"x264-params": "aud=1:bframes=0"}
    stream = write_video(tmp_path / "a.h264", GREY, options=options).read_bytes()
    delimiter, data = b"\0\0\0\1\x09", b""
    for number, unit in enumerate(delimiter + part for part in stream.split(delimiter)[1:]):
        date = (2024 - 2000) << 26 | 5 << 22 | 1 << 17 | 21 << 12 | 30 << 6 | number // 25
        formats, kind = (b"", 0xFC) if number else (bytes([0x80, 0, 8, 6, 0x81, 0, 8, 25]), 0xFD)
        size = 32 + len(formats) + len(unit)
        data += b"DHAV" + struct.pack("<4IH2B", kind, number, size, date, 0, len(formats), 0)
        data += formats + unit + b"dhav" + struct.pack("<I", size)
    (path := tmp_path / "a.dav").write_bytes(data)
    assert time_of(path) == (AT, "time_from_frames")
    assert time_of(path, zone="+02:00")[0] == AT_IN_BERLIN


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"com.apple.quicktime.creationdate": "2024-05-01T23:30:00+0200"}, AT),
        ({"creation_time": "1970-01-01T00:07:00Z", "DATE": "2024-05-01 21:30:00"}, AT),
        ({"creation_time": "1904-01-01T00:00:00Z"}, None),
        ({"creation_time": "2001-01-01T00:00:00Z"}, None),
        ({"creation_time": "0001-01-01T00:00:00+05:00"}, None),
        ({"date": "2024-05-01"}, None),
    ],
)
def test_a_zero_date_or_a_day_alone_is_no_time(tags, expected):
    assert by_tags(tags) == expected


@given(st.text() | st.builds("{}{}".format, st.datetimes(), st.sampled_from(["", "Z", "-23:00"])))
def test_any_tag_gives_a_time_in_utc_or_none(text):
    moment = by_tags({"creation_time": text}, zone="Asia/Tokyo")
    assert moment is None or moment.tzinfo is UTC


@pytest.mark.parametrize(
    "path",
    [
        "VID_20240501_213000.mp4",
        "PXL_20240501_213000123.mp4",
        "ch01_20240501213000_20240501220000.mp4",
        "2024_0501_213000_001F.MP4",
        "2024-05-01 21-30-00.mkv",
        "2024-05-01_21h30m00s.mkv",
        "door 2024.05.01 - 21.30.00.02.mp4",
        "Screen Recording 2024-05-01 at 9.30.00\u202fPM.mov",
        "2024-05-01T23:30:00+02:00.ts",
        "20240501T143000-0700.ts",
        "20240501_213000-0100.ts",
        "2023-01-01/20240501-213000.mp4",
        "2024-05-01/21/door/30.00.mp4",
        "2024/05/01/21-30-00.mp4",
        "2024-05-01/001/dav/21/21.30.00-21.30.06[M][0@0][0].dav",
    ],
)
def test_the_usual_times_in_paths_are_read(path):
    assert by_name(path) == AT


@pytest.mark.parametrize(
    "path",
    [
        "5159741010.mp4",
        "1714599000.mp4",
        "IMG_2024.mp4",
        "VID-20240501-WA0001.mp4",
        "20240501_0001.mp4",
        "01-05-2024_10-11-12_13-14-15.mp4",
        "240501_213000.mp4",
        "20240231_213000.mp4",
        "7202405012130001.mp4",
        "2024-05-01/000123.mp4",
        "2024-05-01/01/02.mp4",
        "export 2024-05-01_21-30-00/3.mp4",
    ],
)
def test_digits_that_only_look_like_a_time_give_none(path):
    assert by_name(path) is None


@given(st.integers(0, 10**13 - 1) | st.integers(0, 2**128 - 1).map(lambda n: UUID(int=n)))
def test_an_id_is_never_a_time(name):
    assert by_name(f"{name}.mp4") is None


@pytest.mark.parametrize(
    ("path", "pattern"),
    [
        ("door 01.05.2024_2130.mp4", "%d.%m.%Y_%H%M"),
        ("5-1-24/door/9.30 pm.mp4", "%m-%d-%y/*/%I.%M %p"),
        ("Ku\u0308che 01May2024 2130.mp4", "Küche %d%b%Y %H%M"),
        ("2024/20240501/21/30.mp4", "%Y/%Y%m%d/%H/%M"),
        ("20200101_000000/cam_1714599000.mp4", "cam_%s"),
    ],
)
def test_a_pattern_reads_the_rest(path, pattern):
    assert by_name(path, pattern=pattern) == AT


def test_a_zone_follows_summer_time_and_spares_a_name_that_has_its_own():
    assert by_name("20240501_213000.mp4", zone="Europe/Berlin") == AT_IN_BERLIN
    assert by_name("20240101_213000.mp4", zone="Europe/Berlin").hour == 20
    assert by_name("20240501T213000Z.mp4", zone="Europe/Berlin") == AT


@pytest.mark.parametrize(
    ("stated", "source", "pattern", "expected", "winner"),
    [
        ("2024-06-09T08:12:44Z", "header", None, AT_IN_BERLIN, "path"),  # exported later
        ("2024-05-01T21:30:01Z", "header", None, AT_IN_BERLIN, "path"),  # local time, called UTC
        ("2024-05-02T01:30:01Z", "header", None, "2024-05-02T01:30:01Z", "header"),  # in New York
        ("2024-04-09T08:12:44Z", "phone", None, "2024-04-09T08:12:44Z", "phone"),
        ("2024-04-09T08:12:44Z", "phone", "%Y%m%d_%H%M", None, "phone"),  # it does not match
        ("2024-04-09T08:12:44Z", "phone", "%Y%m%d_%H%M%S", AT_IN_BERLIN, "pattern"),
    ],
)
def test_which_time_wins(stated, source, pattern, expected, winner):
    rule = TimeRule("Europe/Berlin", pattern)
    found = recording_time(StatedTime(stated, f"time_from_{source}"), "/20240501_213000.mp4", rule)
    assert found == (datetime.fromisoformat(str(expected or stated)), f"time_from_{winner}")


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("time_zone", "Berlin", '"Berlin" is not a time zone. Write a name such as Europe/Berlin'),
        ("time_zone", "Europe", "not a time zone"),
        ("time_zone", "+25:00", "not a time zone"),
        ("time_pattern", "%H%M%S", "needs a year, a month and a day"),
        ("time_pattern", "%Y%m%d%Q", 'has "%Q", which is none of'),
    ],
)
def test_a_bad_zone_or_pattern_is_refused(key, value, message):
    with pytest.raises(InputError, match=message):
        make_spec(None, sources="a", output="b", **{key: value})
