"""Times as people read them."""

import re
from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError


def time_zone(name: str) -> tzinfo:
    try:
        if re.fullmatch(r"[-+]\d\d:?\d\d", name):
            return datetime.strptime(name, "%z").tzinfo or UTC
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise ValueError(
            f'"{name}" is not a time zone. Write a name such as Europe/Berlin, or +02:00'
        ) from error


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def wall_clock(start_at: str) -> str:
    return f"{datetime.fromisoformat(start_at):%Y-%m-%d %H:%M:%S}"


def iso_time(at: datetime, unit: str = "microseconds") -> str:
    return at.isoformat(timespec=unit).replace("+00:00", "Z")
