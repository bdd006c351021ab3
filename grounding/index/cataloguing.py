"""Putting indexed videos into the catalogue."""

import logging
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from itertools import compress

import pyarrow as pa

from grounding.errors import GroundingError
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.index.ids import Name
from grounding.index.mending import MOST_HELD_BYTES, remade_record, remade_tracks
from grounding.index.store import IndexEntry, RegionIndex
from grounding.index.summaries import summarise
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.video.finding import VideoFile
from grounding.video.values import Sampling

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

    def __init__(
        self, index: RegionIndex, *, is_the_goal: bool, warn: Callable[[str], None] = log.warning
    ) -> None:
        self._index, self._catalogue = index, catalogue_of(index)
        self._is_the_goal, self._warn = is_the_goal, warn
        self._catalogue.refresh()
        for file in self._catalogue.damaged_records():
            warn(f"{file} is damaged. Run any other job that filled this index again too")
        self._summaries = self._catalogue.summaries()
        self._held: list[Listing] = []
        self._removed: list[str] = []
        self._present: set[str] = set()  # the addresses at which this writer has seen a video
        self._held_bytes, self._can_write = 0, True

    @property
    def videos(self) -> Mapping[str, CatalogueVideo]:
        """By address."""
        return self._catalogue.videos

    def addresses_ever_listed(self) -> set[str]:
        return self._catalogue.addresses_ever_listed()

    def listed_hash(self, video: VideoFile) -> str | None:
        """The content for which this video need not be listed again."""
        self._present.add(video.address)
        known = self.videos.get(video.address)
        if known is None or known.is_gone or self._is_the_goal:
            return None
        is_dated = known.facts.time_rule == video.time_rule
        return known.content_hash if is_dated and known.summary in self._summaries else None

    def remade_record(self, name: Name) -> CatalogueVideo | None:
        return remade_record(self._index, name, self._summaries)

    def add(self, listing: Listing) -> None:
        """It is written at the next `commit`, or sooner if much is waiting."""
        self._held.append(listing)
        self._held_bytes += listing.tracks.nbytes
        if self._held_bytes > MOST_HELD_BYTES:
            self.commit()

    def remove(self, address: str) -> None:
        self._removed.append(address)

    def update(
        self,
        videos: Collection[CatalogueVideo],
        removed: Collection[str] = (),
        present: Iterable[str] = (),
    ) -> None:
        """Write new records, at once, for videos whose entries the index has."""
        self._present.update(present)
        self._write(lambda: self._add_tracks(videos))
        self._write(lambda: self._catalogue.add(videos, removed=removed))

    def commit(self) -> None:
        held, removed = self._held, self._removed
        self._held, self._removed, self._held_bytes = [], [], 0
        tracks = {item.video.summary: item.tracks for item in held}
        new = [table for name, table in tracks.items() if name not in self._summaries]
        if held or removed:
            self._write(lambda: self._catalogue.add((item.video for item in held), new, removed))
        self._summaries.update(tracks)

    def drop_former_places(self) -> None:
        """Of the videos that this writer has seen, the other paths that no longer hold them."""
        others = [
            video.address
            for places in self._catalogue.places_by_id().values()
            if any(place.address in self._present for place in places)
            for video in places
            if video.address not in self._present
        ]
        are_gone = parallel_map(lambda address: Location.parse(address).is_gone(), others)
        if left := list(compress(others, are_gone)):
            self.update([], left)

    def finish(self, *, prune: bool = False) -> None:
        """Mend the catalogue and tidy it. `prune` gives up on the records that are lost."""
        self.drop_former_places()
        self._write(lambda: self._add_tracks(self.videos.values()))
        if prune:
            self._write(
                lambda: self._catalogue.give_up(self._catalogue.unrecorded(self._summaries))
            )
        try:
            self._catalogue.tidy()
        except OSError as error:  # nothing is lost by that
            log.info("the index's catalogue cannot be tidied (%s)", error)

    def _add_tracks(self, videos: Collection[CatalogueVideo]) -> None:
        if any(video.summary not in self._summaries for video in videos):
            self._summaries |= self._catalogue.summaries()  # another job may have added them
        for table in remade_tracks(self._index, videos, self._summaries):
            self._catalogue.tracks.add(table)
            self._summaries.update(table["summary"].unique().to_pylist())

    def _write(self, write: Callable[[], None]) -> None:
        try:
            if self._can_write:
                write()
        except OSError as error:
            if self._is_the_goal:
                raise GroundingError(f"cannot write to the index's catalogue: {error}") from error
            self._can_write = False
            self._warn(
                f"the catalogue of {self._index.folder} cannot be written to ({error}), so "
                "searches may miss what this run adds. Run it again once that is put right"
            )
