"""The driver's loop: it gives out videos and segments, and commits what comes back."""

import logging
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from itertools import count
from typing import Any

import ray

from grounding.choices import Decoder
from grounding.errors import GroundingError, NoGpuEngineError
from grounding.index.cataloguing import CatalogueWriter
from grounding.index.indexer import Split
from grounding.jobs.actors.messages import (
    ActorInfo,
    ActorReport,
    Failure,
    Outcome,
    SegmentResult,
    TaskQuery,
    Work,
    WorkReport,
)
from grounding.jobs.actors.nodes import live_nodes, node_responds
from grounding.jobs.actors.pools import ActorPools, PooledActor, stage_actors
from grounding.jobs.cataloguing import list_result
from grounding.jobs.metrics import Metrics
from grounding.jobs.progress import Progress, ProgressTracker, VideoProgress
from grounding.jobs.queue import WorkQueue
from grounding.jobs.retries import RetryPolicy
from grounding.jobs.spec import JobSpec
from grounding.results.schema import VideoRows
from grounding.results.writer import OutputWriter
from grounding.video.finding import VideoFile

_TICK_S = 0.25
_REPORTS_A_SECOND = 200
_FAILED_STARTS = 5  # in a row, of one pool, before the job gives up
_NO_MODEL_NOTE_S = 30.0
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Callbacks:
    queries_of: Callable[[VideoFile], dict[int, TaskQuery]]
    on_decoder: Callable[[Decoder, str], None]  # one has run, for this reason
    on_engine: Callable[[ActorInfo], None]
    on_progress: Callable[[Progress], None]
    should_stop: Callable[[], bool]


@dataclass(frozen=True, slots=True)
class _Running:
    work: Work
    decoder: PooledActor
    stages: list[PooledActor]


class Coordinator:
    def __init__(
        self,
        spec: JobSpec,
        queue: WorkQueue,
        pools: ActorPools,
        writer: OutputWriter,
        metrics: Metrics,
        tracker: ProgressTracker,
        callbacks: Callbacks,
        catalogue: CatalogueWriter | None,
    ) -> None:
        self._catalogue = catalogue
        self._spec, self._pools, self._writer = spec, pools, writer
        self._metrics, self._tracker, self._callbacks = metrics, tracker, callbacks
        self._retries = RetryPolicy(spec.attempts)
        self._waiting, self._tickets = queue, count()
        self._running: dict[int, _Running] = {}  # by ticket
        self._idle: list[PooledActor] = []  # a decoder, once for each of its free slots
        # Each call under way: whose it is, and what to do with its result.
        self._calls: dict[Any, tuple[PooledActor, Callable[[Any], None]]] = {}
        self._asked_at: dict[PooledActor, float] = {}  # for a report that is still to come
        self._failed_starts: Counter[str] = Counter()
        self._notes: set[str] = set()
        self._ticked_at = self._polled_at = 0.0
        self._committed_at = self._had_model_at = time.monotonic()

    def run(self) -> None:
        """Process the videos. The finished ones are committed however this ends."""
        try:
            while self._waiting.videos_left and not self._callbacks.should_stop():
                if time.monotonic() - self._ticked_at >= _TICK_S:
                    self._tick()
                self._dispatch()
                self._receive(_TICK_S)
            self._last_reports()
        finally:
            self._commit()
            self._publish()
            for actor in list(self._pools.actors):
                self._pools.remove(actor)

    def _tick(self) -> None:
        now = self._ticked_at = time.monotonic()
        if self._waiting:
            for actor in self._pools.resize(len(self._waiting) + len(self._running)):
                self._calls[actor.handle.start.remote()] = actor, partial(self._on_ready, actor)
        else:
            self._pools.release_spare()
        if now - self._polled_at >= max(0.5, len(self._pools.actors) / _REPORTS_A_SECOND):
            self._poll()
        self._drop_hung(now)
        if any(actor.ready for actor in self._pools.of("model")):
            self._had_model_at = now
        elif now - self._had_model_at > _NO_MODEL_NOTE_S:
            needs = "a GPU" if self._pools.use_gpus else "free CPUs"
            self._note(
                f"no model actor is ready yet: each needs {needs}, and time to load its engine"
            )
        if now - self._committed_at >= self._spec.commit_every_s or self._writer.is_full:
            self._commit()
        self._publish()

    def _drop_hung(self, now: float) -> None:
        spec = self._spec
        decoders = {running.decoder for running in self._running.values()}
        for decoder in decoders:
            waits_s = [self._report_of(t).stuck_s for t in self._tickets_of(decoder)]
            if max(now - self._asked_at.get(decoder, now), *waits_s) > spec.decode_timeout_s:
                self._lose(decoder, Failure("hang", f"no frame for {spec.decode_timeout_s:g} s"))
        for actor, asked_at in list(self._asked_at.items()):
            if now - asked_at > spec.worker_timeout_s and actor not in decoders:
                reason = f"a {actor.role} actor gave no answer for {spec.worker_timeout_s:g} s"
                self._note(f"{reason}, and is being replaced")
                self._lose(actor, Failure("lost_actor", reason))

    def _poll(self) -> None:
        self._polled_at = time.monotonic()
        for actor in self._pools.actors:
            if actor.ready and actor not in self._asked_at:
                self._asked_at[actor] = self._polled_at
                self._calls[actor.handle.report.remote()] = (
                    actor,
                    partial(self._on_report, actor),
                )

    def _dispatch(self) -> None:
        for decoder in sorted(self._idle, key=lambda actor: actor.role != "nvdec"):
            if not self._waiting or not (stages := self._pools.choose_stages(decoder)):
                return
            on_card = decoder.role == "nvdec"
            others = on_card or self._spec.decoder is not Decoder.NVDEC
            if (work := self._waiting.take(handed_back=not on_card, others=others)) is None:
                continue
            if self._catalogue and not work.stored:
                work = replace(work, listed_hash=self._catalogue.listed_hash(work.video))
            self._idle.remove(decoder)
            self._running[ticket := next(self._tickets)] = _Running(work, decoder, stages)
            stages[0].load += 1
            queries = {} if work.span else self._callbacks.queries_of(work.video)
            call = decoder.handle.process.remote(ticket, work, queries, stage_actors(stages))
            self._calls[call] = decoder, partial(self._on_outcome, ticket)

    def _receive(self, timeout_s: float) -> None:
        calls = list(self._calls)
        if not calls:
            time.sleep(timeout_s)
        elif ray.wait(calls, timeout=timeout_s)[0]:
            for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
                actor, handle = self._calls.pop(call)
                if actor not in self._pools.actors:
                    continue
                try:
                    result = ray.get(call)
                except ray.exceptions.RayError as error:
                    self._on_error(actor, error)
                else:
                    handle(result)

    def _on_ready(self, actor: PooledActor, ready: ActorInfo) -> None:
        if actor.role == "nvdec" and ready.reason:
            raise self._nvdec_error(actor, ready.reason)
        actor.ready, actor.node, actor.gpu = ready, ready.node, ready.gpu
        self._failed_starts[actor.role] = 0
        self._idle += [actor] * actor.slots
        if actor.role == "model":
            self._pools.nodes = live_nodes()
            self._metrics.engine.labels(ready.engine).set(1)
            self._callbacks.on_engine(ready)
            self._ticked_at = 0.0  # the actors that go beside it can start now

    def _nvdec_error(self, actor: PooledActor, reason: str) -> GroundingError:
        return GroundingError(
            f"NVDEC does not work on GPU {actor.gpu} of {self._node_name(actor)}: {reason}. See "
            "`grounding doctor` there, or use --decoder auto."
        )

    def _on_report(self, actor: PooledActor, report: ActorReport) -> None:
        del self._asked_at[actor]
        if report.first_detection_at and not actor.report.first_detection_at:
            at = datetime.fromtimestamp(report.first_detection_at).astimezone()
            log.info("a model actor detected its first frames at %s", at.isoformat())
        actor.report = report
        self._metrics.take(report, actor.role, self._node_name(actor))
        self._tracker.add_busy(actor.role, sum(seconds for _, seconds in report.timings))

    def _on_outcome(self, ticket: int, outcome: Outcome) -> None:
        self._idle.append(self._running[ticket].decoder)
        if isinstance(outcome, Failure):
            self._on_failure(ticket, outcome)
            return
        work = self._release(ticket).work
        if isinstance(outcome, Split):
            self._waiting.add_segments(work, outcome)
            self._ticked_at = 0.0  # the pools can grow now
            return
        if outcome.decoder:
            self._metrics.decoded.labels(outcome.decoder).inc()
            self._callbacks.on_decoder(outcome.decoder, self._why(outcome.decoder))
        if isinstance(outcome, SegmentResult):
            if self._waiting.is_wanted(work):
                self._waiting.finish_segment(work, needs_whole_file=outcome.needs_whole_file)
            return
        if self._spec.index:
            self._metrics.index.labels("hit" if outcome.from_index else "miss").inc()
        if outcome.note:
            self._note(outcome.note)
        if self._catalogue and not work.stored:
            list_result(self._catalogue, outcome)
        self._finish(work.video, outcome.rows, was_decoded=outcome.decoder is not None)

    def _why(self, decoder: Decoder) -> str:
        asked = self._spec.decoder
        if asked is not Decoder.AUTO:
            return "asked for by name" if decoder is asked else f"for what {asked} cannot read"
        return (
            "nvdec is faster, but may hide damage" if self._pools.use_gpus else "no GPU is in use"
        )

    def _on_error(self, actor: PooledActor, error: Exception) -> None:
        cause = getattr(error, "cause", None) or error
        may_leave = isinstance(cause, NoGpuEngineError) and self._spec.decoder is not Decoder.NVDEC
        if may_leave and self._pools.leave_gpus():
            self._note(f"the job goes on with CPUs, since {cause}")
            return
        if actor.role == "nvdec" and not actor.ready and actor.node in live_nodes():
            raise self._nvdec_error(actor, "its process died when it was tried")
        if isinstance(cause, GroundingError):  # such as an engine that this node cannot run
            raise cause
        if not actor.ready:
            self._failed_starts[actor.role] += actor.node is None or actor.node in live_nodes()
            if self._failed_starts[actor.role] >= _FAILED_STARTS:
                raise GroundingError(f"the {actor.role} actors do not start: {cause}")
        log.info("lost a %s actor: %s", actor.role, cause)
        # Ray's memory monitor picks its victim from the whole node.
        if isinstance(error, ray.exceptions.OutOfMemoryError):
            self._lose(actor, Failure("lost_actor", "the node ran out of memory"))
        else:
            self._lose(actor, Failure("crash", "its process died"))

    def _lose(self, actor: PooledActor, failure: Failure) -> None:
        self._pools.remove(actor)
        self._metrics.restarts.labels(actor.role).inc()
        self._asked_at.pop(actor, None)
        self._idle = [decoder for decoder in self._idle if decoder is not actor]
        for ticket in self._tickets_of(actor):
            self._on_failure(ticket, failure)

    def _on_failure(self, ticket: int, failure: Failure) -> None:
        running = self._release(ticket)
        work, video = running.work, running.work.video
        log.info("%s: %s (%s)", video.id, failure.kind, failure.message)
        if not self._waiting.is_wanted(work):
            return
        # Many files share that process, so the CPU finds out whether this one is at fault.
        if running.decoder.role == "nvdec" and failure.kind in (
            "nvdec",
            "crash",
            "hang",
            "internal",
        ):
            self._note(f"{video.id} is decoded on the CPU, since NVDEC failed: {failure.message}")
            self._metrics.count_retry("nvdec")
            self._waiting.retry(replace(work, on_cpu=True))
            return
        nodes = {actor.node for actor in (running.decoder, *running.stages)}
        if failure.kind == "lost_actor":
            failure = Failure("lost_actor", failure.message.partition("\n")[0])
            self._drop_dead(running.stages)
        rows = self._retries.on_failure(video, failure, nodes, live_nodes(), work.span)
        if failure.kind == "storage" and not work.stored and video.location.is_gone():
            self._note(f"{video.id} is gone from the archive, and gets no row")
            self._waiting.finish_video(video)
            self._tracker.forget(video)
            self._writer.drop_segments([{"video_id": video.id, "error_code": None}])
            self._metrics.planned.dec()
        elif rows and all(map(node_responds, nodes)):
            self._finish(video, rows, was_decoded=False)
        else:
            self._metrics.count_retry(failure.kind)
            self._waiting.retry(work)

    def _drop_dead(self, stages: list[PooledActor]) -> None:
        """Remove those that have died now, before more videos are sent to them."""
        for actor in stages:
            try:
                ray.get(actor.handle.__ray_ready__.remote(), timeout=_TICK_S)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayError as error:
                if actor in self._pools.actors:
                    self._on_error(actor, error)

    def _tickets_of(self, decoder: PooledActor) -> list[int]:
        return [ticket for ticket, running in self._running.items() if running.decoder is decoder]

    def _report_of(self, ticket: int) -> WorkReport:
        return self._running[ticket].decoder.report.works.get(ticket, WorkReport())

    def _release(self, ticket: int) -> _Running:
        running = self._running.pop(ticket)
        running.stages[0].load -= 1
        return running

    def _finish(self, video: VideoFile, rows: VideoRows, *, was_decoded: bool) -> None:
        duration_s, split = rows.video.get("duration_s") or 0.0, self._waiting.split.get(video.id)
        looked_s = duration_s if was_decoded else split.looked_s if split else 0.0
        self._tracker.finish(
            VideoProgress(video, duration_s, looked_s, duration_s), rows.video["status"]
        )
        self._waiting.finish_video(video)
        self._writer.add(rows)
        self._metrics.count_video(rows.video, len(rows.tubes or ()))
        log.info("%s: %s", video.id, rows.video.get("error") or rows.video["status"])

    def _commit(self) -> None:
        with self._metrics.stage_seconds.labels("write").time():
            if self._catalogue:  # first, since a video with a row is not done again
                self._catalogue.commit()
            self._writer.commit()
        self._committed_at = time.monotonic()

    def _last_reports(self) -> None:
        deadline = time.monotonic() + (0 if self._running else 2)
        for _ in range(2):  # those already asked for may be out of date
            self._poll()
            while self._asked_at and time.monotonic() < deadline:
                self._receive(_TICK_S)

    def _publish(self) -> None:
        metrics, ready = self._metrics, [actor for actor in self._pools.actors if actor.ready]
        metrics.remaining.set(self._waiting.videos_left)
        metrics.queue_depth.labels("decode").set(len(self._waiting))
        waiting = sum(self._report_of(ticket).chunks_waiting for ticket in self._running)
        metrics.queue_depth.labels("detect").set(waiting)
        metrics.set_actors(Counter((actor.role, self._node_name(actor)) for actor in ready))
        threads = Counter[str](actor.role for actor in ready for _ in range(actor.slots or 1))
        self._callbacks.on_progress(self._tracker.now(self._under_way(), threads))

    def _under_way(self) -> list[VideoProgress]:
        progress = {
            name: VideoProgress(split.video, split.duration_s, split.looked_s, 0.0)
            for name, split in self._waiting.split.items()
        }
        for ticket, running in self._running.items():
            video, at = running.work.video, self._report_of(ticket)
            so_far = progress.get(video.id) or VideoProgress(video, at.duration_s, 0.0, 0.0)
            progress[video.id] = replace(
                so_far, looked_s=so_far.looked_s + at.looked_s, asked_s=at.asked_s
            )
        return list(progress.values())

    def _node_name(self, actor: PooledActor) -> str:
        node = self._pools.nodes.get(actor.node or "")
        return node.name if node else "lost"

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            log.warning("%s", note)
