"""One piece of a decoder's work: a segment, or a video from its file or its entry to its rows."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import IO

from grounding.errors import VideoError
from grounding.extractors.extraction import look
from grounding.extractors.owlvit.detection import detect
from grounding.extractors.siglip.embedding import embed
from grounding.index.earlier import find_entry
from grounding.index.entries import DamagedEntryError, delete_record
from grounding.index.hashes import StoredHashes
from grounding.index.indexer import listing_of
from grounding.index.segmenting import look_at_span, look_through
from grounding.index.segments import SegmentStore
from grounding.index.store import IndexEntry, StoredRegions
from grounding.io.parallel import parallel_map
from grounding.io.storage import FileVersion
from grounding.jobs.actors.messages import (
    ActorSettings,
    Outcome,
    SegmentResult,
    Split,
    StageActors,
    VideoResult,
    Work,
    WorkReport,
)
from grounding.jobs.actors.remote import RemoteEngine, search_windows
from grounding.jobs.actors.stopwatch import Stopwatch
from grounding.jobs.planning.plan import TaskQuery
from grounding.query.path import search_video
from grounding.regions import Regions
from grounding.results.schema import QueryTubes, VideoRows, failed_rows, finished_rows
from grounding.results.segments import folder_name
from grounding.video.content import Content, content_hash
from grounding.video.reader import SeekError, VideoReader
from grounding.video.sampling import Sampler
from grounding.video.segments import Span, chunks_in_segment, plan_spans
from grounding.video.values import FrameChunk, VideoFacts

Opener = Callable[[IO[bytes]], tuple[VideoReader, str | None]]  # with any note for the user
_IN_FLIGHT = 2  # chunks with the model actor, for each model; this bounds its queue
_MOST_REPAIRS = 4  # of damaged records of one video, in one attempt
log = logging.getLogger(__name__)


class VideoWorker:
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
        self._index = index = settings.index
        if settings.is_index_private:
            self._index = replace(index, folder=index.folder / folder_name(work.video.id))
        self._video, self._content, self._progress = work.video, work.content, WorkReport()
        self._reader: VideoReader | None = None
        self._reading_since: float | None = time.monotonic()
        self._frames_seen = 0

    def run(self) -> Outcome:
        work = self._work
        if problem := work.video.location.name_problem:
            raise VideoError("bad_name", problem)
        version = work.video.location.version()
        with work.video.location.open() as file:
            self._identify(file, version)
            is_new = work.span is None and work.may_split and self._settings.is_index_private
            if is_new and (result := self._stream_if_short(file)):
                return result
            for _ in range(_MOST_REPAIRS):
                try:
                    return self._attempt(file)
                except DamagedEntryError as error:
                    log.warning("looking at %s again: %s", self._work.video.id, error)
                    delete_record(error.record)
            return self._attempt(file)

    def refuse(self, error: VideoError) -> Outcome:
        """Only a decoder that reads the file from its start may say that it is bad."""
        self._require_unchanged()
        if self._work.span:
            return SegmentResult(None, needs_whole_file=True)
        return VideoResult(failed_rows(self._video, error.code, error.message, self._digest))

    def report(self) -> WorkReport:
        """It is called from another thread."""
        reader, now = self._reader, time.monotonic()
        if self._reading_since and reader and reader.frame_count != self._frames_seen:
            self._frames_seen, self._reading_since = reader.frame_count, now
        return replace(self._progress, stuck_s=now - (self._reading_since or now))

    @property
    def _digest(self) -> str:
        return self._content.hash if self._content else ""

    def _identify(self, file: IO[bytes], version: FileVersion) -> None:
        def on_block() -> None:
            self._reading_since = time.monotonic()

        video = self._video
        if self._content is None or self._content.version != version:
            # Another node's copy of a long video has its own version, which is kept here too.
            if self._settings.is_index_private and not self._work.span:
                self._content = Content(version, content_hash(file, on_block))
            else:
                stored = StoredHashes(self._index.folder)
                self._content = stored.content_of(video.location, version, file, on_block)
        self._require_unchanged()
        # A listing of objects may give fractions of a second that their headers do not.
        is_as_listed = abs(version.modified_ns - video.modified_ns) < 1e9
        if video.location.is_local or version.size_bytes != video.size_bytes or not is_as_listed:
            self._video = replace(
                video, size_bytes=version.size_bytes, modified_ns=version.modified_ns
            )

    def _require_unchanged(self) -> None:
        """Call it after reading and before keeping, so that nothing gets another content's hash."""
        if self._content and self._video.location.version() != self._content.version:
            raise OSError("it was written to while it was read")

    def _stream_if_short(self, file: IO[bytes]) -> VideoResult | None:
        """A video of one segment needs nothing stored, unless the user has an index."""
        reader, note = self._open(file)
        with reader:
            if not reader.claimed_duration_s or self._spans({}) != [Span(0, None)]:
                return None
            sampler = Sampler(reader, self._settings.sampling, watch=self._watched)
            rows = self._ask(self._look(None, sampler), lambda: sampler.facts)
        return VideoResult(rows, reader.decoder, note=note)

    def _attempt(self, file: IO[bytes]) -> Outcome:
        settings, span = self._settings, self._work.span
        entry = find_entry(self._index, self._digest, file)
        if entry and not entry.lacks_views:
            return SegmentResult(None) if span else replace(self._answer(entry), from_index=True)
        store = SegmentStore(self._index, self._digest, entry)
        committed = {} if span else store.committed()
        if store.seal(committed):
            return self._answer_sealed(file)
        reader, note = self._open(file)
        with reader:
            stored = StoredRegions(store.entry) if store.entry else None
            sampler = Sampler(
                reader, settings.sampling, span, detected_s=stored, watch=self._watched
            )
            looked = partial(self._look, stored)
            if span:
                try:
                    look_at_span(sampler, store, looked)
                except SeekError:
                    return SegmentResult(reader.decoder, needs_whole_file=True)
                return SegmentResult(reader.decoder)
            spans = self._spans(
                {n: store.number(s.end) if s.end else None for n, s in committed.items()}
            )
            if spans not in ([], [Span(0, None)]) and reader.can_seek and self._work.may_split:
                assert self._content is not None
                return Split(spans, self._progress.duration_s, self._content)
            size = chunks_in_segment(settings.segment_s, settings.sampling)
            look_through(sampler, store, looked, committed, size)
        return replace(self._answer_sealed(file), decoder=reader.decoder, note=note)

    def _open(self, file: IO[bytes]) -> tuple[VideoReader, str | None]:
        self._reading_since = time.monotonic()
        self._reader, note = self._open_reader(file)
        self._progress.duration_s = self._reader.claimed_duration_s or 0.0
        return self._reader, note

    def _spans(self, done: dict[int, int | None]) -> list[Span]:
        settings = self._settings
        return plan_spans(self._progress.duration_s, settings.segment_s, settings.sampling, done)

    def _watched(self, chunks: Iterator[FrameChunk]) -> Iterator[FrameChunk]:
        while True:
            self._reading_since = time.monotonic()
            with self._stopwatch.timing("decode"):
                chunk = next(chunks, None)
                self._require_unchanged()
            self._reading_since = None
            if chunk is None:
                return
            yield chunk

    def _look(
        self, stored: StoredRegions | None, chunks: Iterable[FrameChunk]
    ) -> Iterator[Regions]:
        viewer = RemoteEngine(self._stages.model, "views")
        detect_stage = stored or partial(parallel_map, self._detect, threads=_IN_FLIGHT)
        embed_stage = partial(parallel_map, partial(embed, viewer), threads=_IN_FLIGHT)
        has_views = self._index.views_hash is not None
        for regions in look(
            chunks, self._settings.sampling, detect_stage, embed_stage if has_views else None
        ):
            self._progress.looked_s += float(
                (regions.covers_s[:, 1] - regions.covers_s[:, 0]).sum()
            )
            yield regions

    def _detect(self, chunk: FrameChunk) -> Regions:
        self._progress.chunks_waiting += 1
        regions = detect(RemoteEngine(self._stages.model, "detector"), chunk)
        self._progress.chunks_waiting -= 1
        self._stopwatch.count_detected(len(chunk.pixels))
        return regions

    def _answer_sealed(self, file: IO[bytes]) -> VideoResult:
        if (entry := find_entry(self._index, self._digest, file)) is None or entry.lacks_views:
            raise OSError("its entry in the index cannot be read back")
        return self._answer(entry)

    def _answer(self, entry: IndexEntry) -> VideoResult:
        self._reading_since, self._progress.duration_s = None, entry.facts.duration_s
        ranges_s = [query.range_s for query in self._queries.values()] or [(0.0, 0.0)]
        chunks = entry.chunks(min(start for start, _ in ranges_s), max(end for _, end in ranges_s))
        rows, listing = self._ask(chunks, lambda: entry.facts), None
        if not self._settings.is_index_private and self._digest != self._work.listed_hash:
            with self._stopwatch.timing("link"):
                listing = listing_of(self._video, self._digest, entry, self._settings.sampling)
        return VideoResult(rows, listing=listing)

    def _ask(self, chunks: Iterable[Regions], facts: Callable[[], VideoFacts]) -> VideoRows:
        """`facts` is called after the last chunk."""

        def noted() -> Iterator[Regions]:
            for regions in chunks:
                yield regions
                self._progress.asked_s = float(regions.covers_s[-1, 1])

        settings, queries = self._settings, self._queries
        judged = settings.pins.get(self._digest, {})
        pins = {n: judged[q.sentence] for n, q in queries.items() if q.sentence in judged}
        search = partial(search_windows, self._stages, settings.stgrn is not None, pins)
        ranges = {number: query.range_s for number, query in queries.items()}
        tubes = search_video(noted(), ranges, search, settings.limits, pins)
        return finished_rows(
            self._video,
            self._digest,
            facts(),
            (QueryTubes(query.id, query.sentence, tubes[n]) for n, query in queries.items()),
            threshold=settings.limits.threshold,
            only_found=settings.only_found,
        )
