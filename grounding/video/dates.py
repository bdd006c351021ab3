"""When a file itself says that its recording began."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import IO

import av
from av.container import InputContainer

from grounding.video.containers import opened_aside
from grounding.video.values import StatedTime, TimeSource

_IPHONE_TAG = "com.apple.quicktime.creationdate"  # it is kept when a clip is exported
# Best first. MXF has only the last.
_TAGS = (_IPHONE_TAG, "creation_time", "date_recorded", "creationdate", "date", "modification_date")
_YEARS = range(1971, 9000)  # a camera with no clock counts from 1904 or 1970
_MATROSKA_ZERO = datetime(2001, 1, 1, tzinfo=UTC)
_ZONE_STEP_S, _LARGEST_ZONE_S = 15 * 60, 14 * 3600
# How far a GoPro's timecode may be from its header's time, if it is the time of day.
_TIMECODE_BEFORE, _TIMECODE_AFTER = timedelta(minutes=5), timedelta(hours=12)
# IEC 61834: blocks 3 to 5 of a DV frame have 80 bytes each, of which 3 name it and 75 are packs.
_DV_PACKS = [80 * block + 3 + 5 * pack for block in (3, 4, 5) for pack in range(15)]
_DV_DATE, _DV_TIME = b"\x62", b"\x63"


def stated_time(container: InputContainer, stream: av.VideoStream, file: IO[bytes]) -> StatedTime:
    moment = None
    if container.format.name == "dhav" and stream.start_time and stream.time_base:
        moment = datetime(1970, 1, 1) + timedelta(seconds=int(stream.start_time * stream.time_base))
    elif stream.codec_context.name == "dvvideo":
        with opened_aside(file) as aside, suppress(av.FFmpegError):
            moment = _dv_time(bytes(next(aside.demux(aside.streams[stream.index]), b"")))
    if moment and moment.year in _YEARS:
        return StatedTime(moment.isoformat(), TimeSource.FRAMES)
    duration_s, fps = (container.duration or 0) / av.time_base, float(stream.guessed_rate or 0)
    return header_time({**stream.metadata, **container.metadata}, duration_s, fps)


def header_time(header: Mapping[str, str], duration_s: float, fps: float) -> StatedTime:
    tags = {name.lower(): text for name, text in header.items()}
    moments = ((name, moment) for name in _TAGS if (moment := _moment(tags.get(name, ""))))
    name, moment = next(moments, (None, None))
    if moment is None:
        return StatedTime()
    if name == _IPHONE_TAG:
        return StatedTime(moment.isoformat(), TimeSource.PHONE)
    if "com.android.version" in tags:  # Android writes its header when the recording ends
        with suppress(OverflowError):
            start = moment - timedelta(seconds=duration_s)
            return StatedTime(start.isoformat(), TimeSource.PHONE)
    if "GoPro" in tags.get("handler_name", ""):
        # Every chapter has the first one's time, by the camera's clock.
        chapter = _by_timecode(moment.replace(tzinfo=None), tags.get("timecode", ""), fps)
        if chapter and not is_local_time_of(chapter, moment, within_s=2):
            return StatedTime(chapter.isoformat(), TimeSource.TIMECODE)
    return StatedTime(moment.isoformat(), TimeSource.HEADER)


def is_local_time_of(local: datetime, header: datetime, *, within_s: float) -> bool:
    """Are they a whole time zone apart? Then only the header knows which moment both mean."""
    if local.tzinfo or not header.tzinfo:
        return False
    ahead_s = (local.replace(tzinfo=UTC) - header).total_seconds()
    zone_s = round(ahead_s / _ZONE_STEP_S) * _ZONE_STEP_S
    return 3600 <= abs(zone_s) <= _LARGEST_ZONE_S and abs(ahead_s - zone_s) <= within_s


def _moment(text: str) -> datetime | None:
    """A day with no time is not used."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(text.strip())
        is_zero = moment.replace(tzinfo=moment.tzinfo or UTC) == _MATROSKA_ZERO
        if ":" in text and moment.year in _YEARS and not is_zero:
            return moment
    return None


def _by_timecode(first: datetime, timecode: str, fps: float) -> datetime | None:
    """A timecode counts frames since midnight. At 29.97 a second it lags, unless it drops some."""
    match = re.fullmatch(r"(\d\d):(\d\d):(\d\d)([:;])(\d{2,3})", timecode)
    if not match or fps < 1:
        return None
    whole_s = 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3])
    lags = match[4] == ":" and abs(fps * 1.001 - round(fps)) < 0.005
    of_day = timedelta(seconds=whole_s * (1.001 if lags else 1) + int(match[5]) / fps)
    earliest = first - _TIMECODE_BEFORE
    moment = earliest + (datetime.min + of_day - earliest) % timedelta(days=1)
    return moment if moment - first <= _TIMECODE_AFTER else None


def _dv_time(frame: bytes) -> datetime | None:
    packs = {frame[place : place + 1]: frame[place + 2 : place + 5] for place in _DV_PACKS}
    with suppress(KeyError, ValueError):
        (day, month, year), (second, minute, hour) = packs[_DV_DATE], packs[_DV_TIME]
        digits = bytes([year, month & 0x1F, day & 0x3F, hour & 0x3F, minute & 0x7F, second & 0x7F])
        return datetime.strptime(digits.hex(" "), "%y %m %d %H %M %S")  # a digit in each 4 bits
    return None
