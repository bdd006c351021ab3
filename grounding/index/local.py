"""Indexing videos in this process, with no Ray."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import IO

from grounding.engines.base import Engine
from grounding.errors import VideoError
from grounding.extractors.extraction import extract_in_process
from grounding.extractors.siglip.embedding import Viewer
from grounding.index.cataloguing import CatalogueWriter, listing_of
from grounding.index.hashes import StoredHashes
from grounding.index.indexer import FileChangedError, Split, VideoIndexer
from grounding.index.store import IndexEntry, RegionIndex, StoredRegions
from grounding.io.storage import Location
from grounding.regions import Regions
from grounding.video.dating import KnownRules, dated
from grounding.video.finding import VideoFile
from grounding.video.reader import VideoReader
from grounding.video.values import FrameChunk

log = logging.getLogger(__name__)


class LocalIndexer:
    """It is the indexer's `Stages` too."""

    def __init__(
        self,
        index: RegionIndex,
        engines: Callable[[], tuple[Engine, Viewer]],
        segment_s: float,
        *,
        warn: Callable[[str], None] = log.warning,
        keeps_hashes: bool = True,
    ) -> None:
        """`engines` gives the detector and the view model. It is called only if they are needed."""
        self.index, self._engines, self._segment_s = index, engines, segment_s
        self._warn, self._keeps_hashes = warn, keeps_hashes

    def content_hash(self, video: Location) -> str:
        with self._identified(video) as (indexer, _):
            return indexer.content_hash

    def stored_entry(self, video: Location) -> IndexEntry | None:
        """Only if the index has all of it, undamaged."""
        with self._identified(video) as (indexer, file):
            entry = indexer.stored_entry(file)
        return entry if entry and entry.is_whole() else None

    def entry(self, video: VideoFile) -> IndexEntry:
        """The video's entry, made or mended and put in the catalogue if need be."""
        with self._identified(video.location) as (indexer, file):
            entry = indexer.with_entry(file, IndexEntry.checked)
            assert not isinstance(entry, Split)
            rules = {address: v.facts.time_rule for address, v in self._catalogue.videos.items()}
            video = replace(video, time_rule=KnownRules(rules).of(video.address))
            entry = replace(entry, facts=dated(entry.facts, video, file))
        if self._catalogue.listed_hash(video) != indexer.content_hash:
            self._catalogue.add(listing_of(video, indexer.content_hash, entry, self.index.sampling))
            self._catalogue.commit()
        self._catalogue.drop_former_places()
        return entry

    def open(self, file: IO[bytes]) -> VideoReader:
        return VideoReader(file)

    def watch(self, chunks: Iterator[FrameChunk]) -> Iterator[FrameChunk]:
        return chunks

    def extract(
        self, stored: StoredRegions | None, chunks: Iterable[FrameChunk]
    ) -> Iterable[Regions]:
        return extract_in_process(chunks, self.index.sampling, *self._engines(), stored)

    @cached_property
    def _catalogue(self) -> CatalogueWriter:
        return CatalogueWriter(self.index, is_the_goal=False, warn=self._warn)

    @contextmanager
    def _identified(self, video: Location) -> Iterator[tuple[VideoIndexer, IO[bytes]]]:
        known = StoredHashes(self.index.folder).known(video, version := video.version())
        indexer = VideoIndexer(video, self.index, self, self._segment_s, known)
        try:
            with video.open() as file:
                indexer.identify(file, version, remember=self._keeps_hashes)
                yield indexer, file
        except FileChangedError as error:
            raise VideoError("unreadable", "the file was written to while it was read") from error
