"""Putting indexed videos into the catalogue."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import pyarrow as pa

from grounding.errors import GroundingError
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.index.store import IndexEntry, RegionIndex
from grounding.index.summaries import summarise
from grounding.video.finding import VideoFile
from grounding.video.values import Sampling

_MOST_HELD_BYTES = 16 << 20
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Listing:
    """All that the catalogue keeps of one video."""

    video: CatalogueVideo
    tracks: pa.Table


def listing_of(
    video: VideoFile, content_hash: str, entry: IndexEntry, sampling: Sampling
) -> Listing:
    hashes = content_hash, entry.content_hash
    record = CatalogueVideo(video.address, video.id, *hashes, sampling, entry.facts)
    return Listing(record, summarise(record.summary, entry.chunks()))


class CatalogueWriter:
    """Where sentences are asked, the catalogue is a by-product, and may be read-only."""

    def __init__(self, index: RegionIndex, *, is_the_goal: bool) -> None:
        self._catalogue, self._is_the_goal = catalogue_of(index), is_the_goal
        self._catalogue.refresh()
        self.videos = self._catalogue.videos  # by address
        self._summaries = self._catalogue.summaries()
        self._held: list[Listing] = []
        self._removed: list[str] = []
        self._held_bytes, self._can_write = 0, True

    def listed_hash(self, video: VideoFile) -> str | None:
        """The content for which this video need not be listed again."""
        known = self.videos.get(video.address)
        is_listed = known and known.summary in self._summaries and not self._is_the_goal
        is_dated = known and known.facts.time_rule == video.time_rule
        return known.content_hash if known and is_listed and is_dated else None

    def add(self, listing: Listing) -> None:
        """It is written at the next `commit`, or sooner if much is waiting."""
        self._held.append(listing)
        self._held_bytes += listing.tracks.nbytes
        if self._held_bytes > _MOST_HELD_BYTES:
            self.commit()

    def remove(self, address: str) -> None:
        self._removed.append(address)

    def update(self, videos: Iterable[CatalogueVideo], removed: Iterable[str]) -> None:
        """Write new records, at once, for videos whose content is already listed."""
        self._write(lambda: self._catalogue.add(videos, removed=removed))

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
