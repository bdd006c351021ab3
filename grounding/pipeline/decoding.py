"""The decode actor. It owns one video at a time and sends it through the other stages' actors.

Frames and tensors pass between those by object reference; the driver sees only finished rows.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import IO, Any

import ray

from grounding.detectors.siglip.pictures import ViewBatch
from grounding.errors import GroundingError, VideoError
from grounding.graph.windows import Window
from grounding.pipeline.actors import Actor
from grounding.pipeline.messages import (
    ActorReport,
    ActorSettings,
    Failure,
    StageActors,
    VideoResult,
)
from grounding.planning.plan import Task
from grounding.regions.index import DamagedEntryError, IndexEntry
from grounding.regions.values import Regions, Views
from grounding.results.schema import QueryTubes, failed_rows, finished_rows
from grounding.search.looking import look
from grounding.search.video import search_video
from grounding.tubes.values import Tube
from grounding.video.finding import content_hash
from grounding.video.opening import open_video
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler
from grounding.video.values import FrameChunk, VideoFacts

_IN_FLIGHT = 2  # calls to another actor; this bounds every queue
_SENTENCES_A_CALL = 32
log = logging.getLogger(__name__)


class DecodeActor(Actor):
    """It has two threads: one for `process`, and one so that `report` is answered meanwhile."""

    def __init__(self, settings: ActorSettings) -> None:
        super().__init__(settings)
        self._index = settings.index
        self._reader: VideoReader | None = None
        self._reading_since: float | None = None
        self._frames_seen = 0
        self._video_s, self._claimed_s = 0.0, 0.0
        self._detecting: deque[Any] = deque()

    def process(self, task: Task, stages: StageActors) -> VideoResult | Failure:
        try:
            return self._process(task, stages)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, ray.exceptions.RayError):
                return Failure("crew", str(error.cause))
            fatal = isinstance(error.cause, GroundingError)
            return Failure(
                "fatal" if fatal else "internal", str(error.cause) if fatal else repr(error.cause)
            )
        except ray.exceptions.RayError as error:
            return Failure("crew", str(error))
        except GroundingError as error:
            return Failure("fatal", str(error))
        except OSError as error:
            return Failure("storage", error.strerror or str(error))
        except Exception as error:  # one odd video must not end a job of thousands
            log.exception("%s", task.video.id)
            return Failure("internal", repr(error))
        finally:
            self._reader = self._reading_since = None
            self._video_s = self._claimed_s = 0.0
            self._detecting.clear()

    def report(self) -> ActorReport:
        report, reader, now = super().report(), self._reader, time.monotonic()
        if self._reading_since and reader and reader.frame_count != self._frames_seen:
            self._frames_seen, self._reading_since = reader.frame_count, now
        report.stuck_s = now - (self._reading_since or now)
        report.video_s, report.chunks_waiting = self._video_s, len(self._detecting)
        report.share_done = min(self._video_s / self._claimed_s, 1.0) if self._claimed_s else 0.0
        return report

    def _process(self, task: Task, stages: StageActors) -> VideoResult:
        self._reading_since = time.monotonic()
        with task.video.location.open() as file:
            digest = content_hash(file)
            entry = self._index.find(digest) if self._index else None
            try:
                if entry and not entry.lacks_views:
                    return self._from_index(task, stages, digest, entry)
                return self._from_pixels(task, stages, digest, file, entry)
            except DamagedEntryError as error:
                log.warning("recomputing the index entry of %s: %s", task.video.id, error)
                file.seek(0)
                return self._from_pixels(task, stages, digest, file, None)

    def _from_index(
        self, task: Task, stages: StageActors, digest: str, entry: IndexEntry
    ) -> VideoResult:
        self._reading_since, self._claimed_s = None, entry.facts.duration_s
        ranges_s = [query.range_s for query in task.queries.values()] or [(0.0, 0.0)]
        chunks = entry.chunks(min(start for start, _ in ranges_s), max(end for _, end in ranges_s))
        return self._finish(task, stages, digest, chunks, lambda: entry.facts, from_index=True)

    def _from_pixels(
        self,
        task: Task,
        stages: StageActors,
        digest: str,
        file: IO[bytes],
        entry: IndexEntry | None,
    ) -> VideoResult:
        """With an `entry`, its regions are used and only the views are computed."""
        settings, self._reading_since = self._settings, time.monotonic()
        try:
            reader, note = open_video(file, settings.decoder)
            with reader:
                self._reader, self._claimed_s = reader, reader.claimed_duration_s or 0.0
                sampler = Sampler(reader, settings.sampling)
                chunks = look(
                    self._decode(sampler),
                    settings.sampling,
                    entry.regions_of if entry else partial(self._detected, stages),
                    partial(_embedded, stages) if settings.has_views else None,
                )
                if self._index:
                    chunks = self._index.store(
                        digest, chunks, lambda: sampler.facts, only_views=entry is not None
                    )
                return self._finish(task, stages, digest, chunks, lambda: sampler.facts, note=note)
        except VideoError as error:
            return VideoResult(failed_rows(task.video, error.code, error.message, digest))

    def _finish(
        self,
        task: Task,
        stages: StageActors,
        digest: str,
        chunks: Iterable[Regions],
        facts: Callable[[], VideoFacts],
        *,
        from_index: bool = False,
        note: str | None = None,
    ) -> VideoResult:
        settings = self._settings
        ranges = {number: query.range_s for number, query in task.queries.items()}
        tubes = search_video(
            self._noting_progress(chunks), ranges, partial(_search_window, stages), settings.limits
        )
        answers = (
            QueryTubes(query.id, query.sentence, tubes[n]) for n, query in task.queries.items()
        )
        rows = finished_rows(
            task.video,
            digest,
            facts(),
            answers,
            threshold=settings.limits.threshold,
            only_found=settings.only_found,
        )
        return VideoResult(rows, from_index, note)

    def _decode(self, sampler: Sampler) -> Iterator[FrameChunk]:
        chunks = iter(sampler)
        while True:
            self._reading_since = time.monotonic()
            with self._stopwatch.timing("decode"):
                chunk = next(chunks, None)
            self._reading_since = None
            if chunk is None:
                return
            yield chunk

    def _detected(self, stages: StageActors, chunks: Iterable[FrameChunk]) -> Iterator[Regions]:
        return _pipelined(map(stages.model.detect.remote, chunks), self._detecting)

    def _noting_progress(self, chunks: Iterable[Regions]) -> Iterator[Regions]:
        for regions in chunks:
            self._video_s = float(regions.covers_s[-1, 1])
            yield regions


def _embedded(stages: StageActors, batches: Iterable[ViewBatch]) -> Iterator[Views]:
    return _pipelined(map(stages.model.embed.remote, batches), deque())


def _search_window(stages: StageActors, window: Window, queries: list[int]) -> Iterator[list[Tube]]:
    graph = stages.link.link.remote(window.regions)
    batches = (
        queries[first : first + _SENTENCES_A_CALL]
        for first in range(0, len(queries), _SENTENCES_A_CALL)
    )
    calls = (
        stages.select.select.remote(graph, stages.model.ground.remote(graph, batch), window.range_s)
        for batch in batches
    )
    for tubes in _pipelined(calls, deque()):
        yield from tubes


def _pipelined(calls: Iterable[Any], pending: deque[Any]) -> Iterator[Any]:
    """Each call's result in order, making the next call before waiting for the last."""
    for call in calls:
        pending.append(call)
        if len(pending) >= _IN_FLIGHT:
            yield ray.get(pending[0])
            pending.popleft()
    while pending:
        yield ray.get(pending[0])
        pending.popleft()
