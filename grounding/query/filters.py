"""Which videos, times and parts of the picture a search is confined to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from grounding.errors import InputError
from grounding.geometry import Floats, centre
from grounding.index.catalogue import CatalogueVideo
from grounding.io.excerpts import excerpt
from grounding.io.globs import as_full_path, at_any_depth, composed
from grounding.io.storage import printable
from grounding.stgrn.tubes.values import Tube

When = str | date | None


@dataclass(frozen=True)
class Filters:
    videos: tuple[str, ...] = ()  # globs, folders or names; any may match
    since: datetime | None = None
    until: datetime | None = None
    zone: tuple[float, float, float, float] | None = None  # x1, y1, x2, y2 from 0 to 1
    video_id: str | None = None  # this video alone
    takes_parts: bool = False  # one of `videos` may also be any part of an id, in any case
    named: str | None = None  # a query's own video, which must match too
    within_s: tuple[float, float] = (0.0, np.inf)  # a query's own part of each video

    @classmethod
    def of(
        cls,
        videos: str | Sequence[str] | None = None,
        since: When = None,
        until: When = None,
        zone: str | Sequence[float] | None = None,
    ) -> "Filters":
        """From what a user gave."""
        first, last = read_time("since", since), read_time("until", until)
        if first and last and last <= first:
            raise InputError(f"until ({until}) must come after since ({since}).")
        globs = (videos,) if isinstance(videos, str) else videos or ()
        return cls(tuple(printable(str(g)) for g in globs if g), first, last, _zone(zone))

    def takes(self, video: CatalogueVideo) -> bool:
        if self.video_id is not None and video.id != self.video_id:
            return False
        if self.named and not _named(self.named).takes(video):
            return False
        return not self.videos or self.takes_name(video.id, video.address)

    def takes_name(self, video_id: str, place: str) -> bool:
        """Does one of `videos` match?"""
        name, address = composed(video_id), composed(place)
        if self.takes_parts and any(composed(v).casefold() in name.casefold() for v in self.videos):
            return True
        return any(_names_source(composed(glob), name, address) for glob in self.videos) or any(
            within.search(f"/{name}") or whole.match(address) for within, whole in self._expressions
        )

    def range_s(self, video: CatalogueVideo) -> tuple[float, float] | None:
        """The part of the video that was recorded in time. None if that cannot be known."""
        if not (self.since or self.until):
            return self.within_s
        if not video.facts.recorded_at:
            return None
        start = datetime.fromisoformat(video.facts.recorded_at)
        first_s = (self.since - start).total_seconds() if self.since else -np.inf
        last_s = (self.until - start).total_seconds() if self.until else np.inf
        return max(first_s, self.within_s[0]), min(last_s, self.within_s[1])

    def takes_tube(self, video: CatalogueVideo, tube: Tube) -> bool:
        return bool(self.takes_boxes(video, tube.times_s, tube.boxes_xyxy).any())

    def takes_boxes(
        self, video: CatalogueVideo, times_s: Floats, boxes_xyxy: Floats
    ) -> NDArray[np.bool_]:
        """[N]: which of these boxes, from 0 to 1, are in time and have their middle in the zone."""
        start_s, end_s = self.range_s(video) or (0, 0)
        inside = (times_s >= start_s) & (times_s < end_s)
        if self.zone:
            middles = centre(boxes_xyxy)
            inside &= ((middles >= self.zone[:2]) & (middles <= self.zone[2:])).all(-1)
        return inside

    @cached_property
    def _expressions(self) -> list[tuple[re.Pattern[str], re.Pattern[str]]]:
        return [(at_any_depth(glob), as_full_path(glob)) for glob in map(composed, self.videos)]


NO_FILTERS = Filters()


@lru_cache(maxsize=1)
def _named(name: str) -> Filters:
    return Filters((name,))


def read_time(name: str, given: When) -> datetime | None:
    """A day as `until` is included. A time with no zone is UTC, as `recorded_at` is."""
    if not given:
        return None
    text = given.isoformat() if isinstance(given, date) else " ".join(str(given).split())
    try:
        time = datetime.fromisoformat(text.removesuffix(" UTC"))  # as hits show their times
        time += timedelta(days=name == "until" and len(text) <= len("2024-05-01"))
    except (ValueError, OverflowError) as error:
        raise InputError(
            f'{name} "{excerpt(text)}" is not a time. Write 2024-05-01, 2024-05-01T21:30 (UTC) or '
            "2024-05-01T21:30+02:00."
        ) from error
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _names_source(glob: str, video_id: str, address: str) -> bool:
    """An id lacks the folder that was indexed. That counts if it is named in full, as "cam1" is."""
    parts = address.split("/")[-video_id.count("/") - 2 :]
    is_named = glob.removeprefix("./").partition("/")[0] == parts[0] != ""
    return is_named and bool(at_any_depth(glob).match("/" + "/".join(parts)))


def _zone(given: str | Sequence[float] | None) -> tuple[float, float, float, float] | None:
    if given is None or (isinstance(given, str) and not given.strip()):
        return None
    try:
        x1, y1, x2, y2 = map(float, given.split(",") if isinstance(given, str) else given)
    except (ValueError, TypeError):
        x1 = y1 = x2 = y2 = 0
    if not (0 <= x1 < x2 <= 1 and 0 <= y1 < y2 <= 1):
        raise InputError(
            f"the zone {excerpt(str(given))} must be x1,y1,x2,y2 as fractions of the picture. Its "
            "left half is 0,0,0.5,1."
        )
    return x1, y1, x2, y2
