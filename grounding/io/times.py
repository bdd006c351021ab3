"""Times as people read them."""

from datetime import datetime


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{tenths / 10:04.1f}"


def wall_clock(start_at: str) -> str:
    return f"{datetime.fromisoformat(start_at):%Y-%m-%d %H:%M:%S}"
