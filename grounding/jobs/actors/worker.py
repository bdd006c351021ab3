"""One piece of a decoder's work: a segment, or a video from its file or its entry to its rows."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

from grounding.choices import Decoder
from grounding.errors import VideoError
from grounding.extractors.detection import detect
from grounding.extractors.extraction import extract
from grounding.extractors.siglip.embedding import embed
from grounding.index.catalogue import CatalogueVideo, entry_of
from grounding.index.cataloguing import listing_of
from grounding.index.entries import DamagedEntryError
from grounding.index.indexer import VideoIndexer
from grounding.index.store import IndexEntry, StoredRegions
from grounding.io.parallel import parallel_map
from grounding.io.storage import FileVersion
from grounding.jobs.actors.messages import (
    ActorSettings,
    Outcome,
    SegmentResult,
    StageActors,
    TaskQuery,
    VideoResult,
    Work,
    WorkReport,
)
from grounding.jobs.actors.remote import RemoteEngine, ground_on_actors
from grounding.jobs.actors.stopwatch import Stopwatch
from grounding.query.path import VideoQuery, answer_video
from grounding.regions import Regions
from grounding.results.schema import GONE, QueryTubes, VideoRows, failed_rows, finished_rows
from grounding.results.segments import folder_name
from grounding.stgrn.tubes.judged import JudgedHits
from grounding.video.dating import dated
from grounding.video.reader import SeekError, VideoReader
from grounding.video.values import FrameChunk, VideoFacts

Opener = Callable[[IO[bytes]], tuple[VideoReader, str | None]]  # with any note for the user

_IN_FLIGHT = 2  # chunks with the model actor, for each model; this bounds its queue


class VideoWorker:
    """It calls the indexer and the query path, and is the indexer's `Stages`."""

    def __init__(
        self,
        settings: ActorSettings,
        stopwatch: Stopwatch,
        open_reader: Opener,
        stages: StageActors,
        work: Work,
        queries: dict[int, TaskQuery],
    ) -> None:
        self._settings, self._stopwatch, self._open_reader = settings, stopwatch, open_reader
        self._stages, self._work, self._queries = stages, work, queries
        index, self._video, self._progress = settings.index, work.video, WorkReport()
        if settings.is_index_private:
            index = replace(index, folder=index.folder / folder_name(work.video.id))
        place = work.video.location
        self._indexer = VideoIndexer(place, index, self, settings.segment_s, work.content)
        self._reader: VideoReader | None = None
        self._decoder: Decoder | None = None  # once it has begun to decode
        self._note: str | None = None
        self._reading_since: float | None = time.monotonic()
        self._frames_seen = 0

    def run(self) -> Outcome:
        work, indexer = self._work, self._indexer
        if work.stored:
            return self._answer_stored(work.stored)
        if problem := work.video.location.name_problem:
            raise VideoError("bad_name", problem)
        version = work.video.location.version()
        with work.video.location.open() as file:
            self._identify(file, version)
            if work.span:
                try:
                    indexer.add_segment(file, work.span)
                except SeekError:
                    return SegmentResult(self._decoder, needs_whole_file=True)
                return SegmentResult(self._decoder)
            may_stream = work.may_split and self._settings.is_index_private
            if may_stream and (result := self._stream_if_short(file)):
                return result
            answer = partial(self._answer_entry, file)
            return indexer.with_entry(file, answer, may_split=work.may_split)

    def refuse(self, error: VideoError) -> Outcome:
        """Only a decoder that reads the file from its start may say that it is bad."""
        self._indexer.require_unchanged()
        if self._work.span:
            return SegmentResult(None, needs_whole_file=True)
        content_hash = self._indexer.content_hash
        return VideoResult(failed_rows(self._video, error.code, error.message, content_hash))

    def report(self) -> WorkReport:
        """It is called from another thread."""
        reader, now = self._reader, time.monotonic()
        if self._reading_since and reader and reader.frame_count != self._frames_seen:
            self._frames_seen, self._reading_since = reader.frame_count, now
        return replace(self._progress, stuck_s=now - (self._reading_since or now))

    def open(self, file: IO[bytes]) -> VideoReader:
        self._note_reading()
        self._reader, self._note = self._open_reader(file)
        self._progress.duration_s = self._reader.claimed_duration_s or 0.0
        return self._reader

    def watch(self, chunks: Iterator[FrameChunk]) -> Iterator[FrameChunk]:
        self._decoder = self._reader.decoder if self._reader else None
        while True:
            self._note_reading()
            with self._stopwatch.timing("decode"):
                chunk = next(chunks, None)
            self._reading_since = None
            if chunk is None:
                return
            yield chunk

    def extract(
        self, stored: StoredRegions | None, chunks: Iterable[FrameChunk]
    ) -> Iterator[Regions]:
        viewer = RemoteEngine(self._stages.model, "views")
        detect_stage = stored or partial(parallel_map, self._detect, threads=_IN_FLIGHT)
        embed_stage = partial(parallel_map, partial(embed, viewer), threads=_IN_FLIGHT)
        sampling, view_px = self._settings.sampling, self._settings.view_px
        for regions in extract(chunks, sampling, detect_stage, embed_stage, view_px):
            covers_s = regions.covers_s
            self._progress.looked_s += float((covers_s[:, 1] - covers_s[:, 0]).sum())
            yield regions

    def _note_reading(self) -> None:
        self._reading_since = time.monotonic()

    def _identify(self, file: IO[bytes], version: FileVersion) -> None:
        # Another node's copy of a long video has its own version, so a private index keeps it too.
        remember = bool(self._work.span) or not self._settings.is_index_private
        self._indexer.identify(file, version, remember=remember, on_block=self._note_reading)
        # A listing of objects may give fractions of a second that their headers do not.
        video = self._video
        is_as_listed = abs(version.modified_ns - video.modified_ns) < 1e9
        if video.location.is_local or version.size_bytes != video.size_bytes or not is_as_listed:
            self._video = replace(
                video, size_bytes=version.size_bytes, modified_ns=version.modified_ns
            )

    def _detect(self, chunk: FrameChunk) -> Regions:
        self._progress.chunks_waiting += 1
        regions = detect(RemoteEngine(self._stages.model, "detector"), chunk)
        self._progress.chunks_waiting -= 1
        self._stopwatch.count_detected(len(chunk.pixels))
        return regions

    def _stream_if_short(self, file: IO[bytes]) -> VideoResult | None:
        """A video of one segment needs nothing stored, unless the user has an index."""
        with self.open(file) as reader:
            if not self._indexer.is_one_segment(reader):
                return None
            sampler = self._indexer.sampler(reader)
            chunks = self.extract(None, sampler)
            rows = self._answer(chunks, lambda: dated(sampler.facts, self._video, file))
        return VideoResult(rows, self._decoder, note=self._note)

    def _answer_entry(self, file: IO[bytes], entry: IndexEntry) -> VideoResult:
        entry = replace(entry, facts=dated(entry.facts, self._video, file))
        rows, listing, content_hash = self._rows_of(entry), None, self._indexer.content_hash
        if not self._settings.is_index_private and content_hash != self._work.listed_hash:
            with self._stopwatch.timing("link"):
                listing = listing_of(self._video, content_hash, entry, self._settings.sampling)
        return VideoResult(rows, self._decoder, not self._indexer.has_added, self._note, listing)

    def _answer_stored(self, video: CatalogueVideo) -> VideoResult:
        facts = replace(video.facts, notes=(*video.facts.notes, *[GONE] * video.is_gone))
        try:
            rows = self._rows_of(replace(entry_of(self._settings.index, video), facts=facts))
        except (DamagedEntryError, FileNotFoundError):
            cause = "its part of the index is damaged; `grounding index --retry-failed` mends that"
            rows = failed_rows(self._video, "unreadable", cause, video.content_hash)
        return VideoResult(rows, from_index=True)

    def _rows_of(self, entry: IndexEntry) -> VideoRows:
        self._reading_since, self._progress.duration_s = None, entry.facts.duration_s
        ranges_s = [query.range_s for query in self._queries.values()] or [(0.0, 0.0)]
        chunks = entry.chunks(min(start for start, _ in ranges_s), max(end for _, end in ranges_s))
        return self._answer(chunks, lambda: entry.facts)

    def _answer(self, chunks: Iterable[Regions], facts: Callable[[], VideoFacts]) -> VideoRows:
        """`facts` is called after the last chunk."""

        def noted() -> Iterator[Regions]:
            for regions in chunks:
                yield regions
                self._progress.asked_s = float(regions.covers_s[-1, 1])

        settings, queries, stored = self._settings, self._queries, self._work.stored
        content_hash = stored.content_hash if stored else self._indexer.content_hash
        judged = settings.judged.get(content_hash, {})
        own = {
            number: VideoQuery(query.range_s, judged.get(query.sentence, JudgedHits()))
            for number, query in queries.items()
        }
        ground = partial(ground_on_actors, self._stages, settings.stgrn is not None)
        tubes = answer_video(noted(), own, ground, settings.limits)
        return finished_rows(
            self._video,
            content_hash,
            facts(),
            (QueryTubes(query.id, query.sentence, tubes[n]) for n, query in queries.items()),
            threshold=settings.limits.threshold,
            only_found=settings.only_found,
        )
