"""The driver's part in keeping an index's catalogue."""

import logging
from collections.abc import Callable
from dataclasses import replace

from grounding.errors import GroundingError
from grounding.index.catalogue import catalogue_of
from grounding.index.indexer import Listing
from grounding.index.store import RegionIndex
from grounding.jobs.actors.messages import VideoResult
from grounding.jobs.planning.plan import JobPlan
from grounding.results.schema import GONE
from grounding.video.finding import VideoFile

_MOST_HELD_BYTES = 16 << 20
log = logging.getLogger(__name__)


class Cataloguer:
    """For a job that asks sentences the catalogue is a by-product, and may be read-only."""

    def __init__(self, index: RegionIndex, *, is_the_goal: bool) -> None:
        self._catalogue, self._is_the_goal = catalogue_of(index), is_the_goal
        self._catalogue.refresh()
        self._summaries = self._catalogue.summaries()
        self._held: list[Listing] = []
        self._removed: list[str] = []
        self._held_bytes, self._can_write = 0, True

    def listed_hash(self, video: VideoFile) -> str | None:
        """The content for which a decoder need not summarise this video."""
        known = self._catalogue.videos.get(video.address)
        is_listed = known and known.summary in self._summaries and not self._is_the_goal
        return known.content_hash if known and is_listed else None

    def follow(self, plan: JobPlan) -> None:
        """Give the catalogue what the plan found: the videos that have moved, gone or come back."""
        listed = self._catalogue.videos
        by_content, changed = {v.content_hash: v for v in listed.values()}, []
        for row in plan.kept:
            known = listed.get(row["video"]) or by_content.get(row["content_hash"])
            if known and known.content_hash == row["content_hash"]:
                # Another job may have named it, and that name stays.
                name = known.id if known.address == row["video"] else row["video_id"]
                now = replace(known, address=row["video"], id=name, is_gone=GONE in row["notes"])
                changed += [now] * (now != known)
        self._write(lambda: self._catalogue.add(changed, removed=plan.vacated & listed.keys()))

    def add(self, result: VideoResult) -> None:
        row = result.rows.video
        known = self._catalogue.videos.get(row["video"])
        if result.listing:
            self._held.append(result.listing)
            self._held_bytes += result.listing.tracks.nbytes
        elif known and row["content_hash"] not in (None, known.content_hash):
            self._removed.append(known.address)  # it has changed, and can no longer be read
        if self._held_bytes > _MOST_HELD_BYTES:
            self.commit()

    def commit(self) -> None:
        held, removed = self._held, self._removed
        self._held, self._removed, self._held_bytes = [], [], 0
        tracks = {item.video.summary: item.tracks for item in held}
        new = [table for name, table in tracks.items() if name not in self._summaries]
        self._write(lambda: self._catalogue.add((item.video for item in held), new, removed))
        self._summaries.update(tracks)

    def finish(self) -> None:
        self._write(self._catalogue.merge_small_files)

    def _write(self, write: Callable[[], None]) -> None:
        try:
            if self._can_write:
                write()
        except OSError as error:
            if self._is_the_goal:
                raise GroundingError(f"cannot write to the index's catalogue: {error}") from error
            self._can_write = False
            log.warning("the index's catalogue cannot be written to (%s)", error)
