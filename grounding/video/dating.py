"""When a video was recorded, from all that gives a time: the file, its path and the user.

The result belongs to a path, so it goes into a video's row and its record in the catalogue. The
index's entry, which copies share, has only what the file states.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from typing import IO

from grounding.io.times import time_zone
from grounding.video.dates import is_local_time_of
from grounding.video.finding import VideoFile
from grounding.video.path_times import time_by_pattern, usual_time
from grounding.video.reader import VideoReader
from grounding.video.values import PROXY, StatedTime, TimeRule, TimeSource, VideoFacts

_PATH_NOTES = frozenset({PROXY, *TimeSource})
_SAME_MOMENT_S = 30  # a header is written a little before or after the name is chosen


def recording_time(
    stated: StatedTime, address: str, rule: TimeRule
) -> tuple[datetime, str] | tuple[None, None]:
    """In UTC, with its `TimeSource`."""
    for moment, source in _candidates(stated, address, rule.pattern):
        if moment and source:
            zone = moment.tzinfo or time_zone(rule.zone or "UTC")
            return moment.replace(tzinfo=zone).astimezone(UTC), source
    return None, None


def path_notes(notes: Iterable[str], source: str | None, *, is_proxy: bool) -> list[str]:
    """These notes, with new ones in place of those that depend on the path."""
    new = filter(None, [source, PROXY * is_proxy])
    return sorted({*(note for note in notes if note not in _PATH_NOTES), *map(str, new)})


def dated(facts: VideoFacts, video: VideoFile, file: IO[bytes]) -> VideoFacts:
    """A content's facts, as they are for this path. The file is read only for an older entry."""
    stated = facts.stated_time or read_stated_time(file)
    moment, source = recording_time(stated, video.address, video.time_rule)
    return replace(
        facts,
        recorded_at=moment.isoformat() if moment else None,
        notes=tuple(path_notes(facts.notes, source, is_proxy=video.is_proxy)),
        stated_time=stated,
        time_rule=video.time_rule,
    )


def read_stated_time(file: IO[bytes]) -> StatedTime:
    with VideoReader(file) as reader:
        return reader.stated_time


class KnownRules:
    """A video keeps its rule, and a new one takes that of the known videos that are nearest."""

    def __init__(self, by_address: Mapping[str, TimeRule | None]) -> None:
        known = {address: rule for address, rule in by_address.items() if rule}
        folders = {address.rpartition("/")[0]: rule for address, rule in known.items()}
        above = {parent: rule for name, rule in folders.items() for parent in _upwards(name)}
        self._rules = above | folders | known

    def of(self, address: str) -> TimeRule:
        return next(filter(None, map(self._rules.get, _upwards(address))), TimeRule())


def _upwards(address: str) -> Iterator[str]:
    yield address
    while address:
        yield (address := address.rpartition("/")[0])


def _candidates(
    stated: StatedTime, address: str, pattern: str | None
) -> Iterator[tuple[datetime | None, str | None]]:
    """Best first. A plain header says when the file was written, which may be at an export."""
    if pattern:
        yield time_by_pattern(address, pattern), TimeSource.PATTERN
    own = datetime.fromisoformat(stated.at) if stated.at else None
    if stated.source != TimeSource.HEADER:
        yield own, stated.source
    named = usual_time(address)
    if not (own and named and is_local_time_of(named, own, within_s=_SAME_MOMENT_S)):
        yield named, TimeSource.PATH
    yield own, stated.source
