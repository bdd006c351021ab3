"""The driver's loop: it gives each decoder one video at a time, and commits what comes back."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import ray

from grounding.errors import GroundingError
from grounding.pipeline.messages import ActorInfo, ActorReport, Failure, VideoResult
from grounding.pipeline.metrics import Metrics
from grounding.pipeline.nodes import live_nodes, node_responds
from grounding.pipeline.pools import ActorPools, PooledActor, stage_actors
from grounding.pipeline.progress import Progress, ProgressTracker
from grounding.pipeline.retries import RetryPolicy
from grounding.planning.plan import Task
from grounding.planning.spec import JobSpec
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
    task_of: Callable[[VideoFile], Task]
    on_engine: Callable[[ActorInfo], None]
    on_progress: Callable[[Progress], None]
    should_stop: Callable[[], bool]


@dataclass(frozen=True, slots=True)
class _Running:
    video: VideoFile
    stages: list[PooledActor]


class Coordinator:
    def __init__(
        self,
        spec: JobSpec,
        pools: ActorPools,
        writer: OutputWriter,
        metrics: Metrics,
        tracker: ProgressTracker,
        callbacks: Callbacks,
    ) -> None:
        self._spec, self._pools, self._writer = spec, pools, writer
        self._metrics, self._tracker, self._callbacks = metrics, tracker, callbacks
        self._retries = RetryPolicy(spec.attempts)
        self._waiting: deque[VideoFile] = deque()
        self._running: dict[PooledActor, _Running] = {}
        self._idle: deque[PooledActor] = deque()
        # Each call under way: whose it is, and what to do with its result.
        self._calls: dict[Any, tuple[PooledActor, Callable[[Any], None]]] = {}
        self._asked_at: dict[PooledActor, float] = {}  # for a report that is still to come
        self._failed_starts: Counter[str] = Counter()
        self._notes: set[str] = set()
        self._ticked_at = self._polled_at = 0.0
        self._committed_at = self._had_model_at = time.monotonic()

    def run(self, videos: Sequence[VideoFile]) -> None:
        """Process the videos. The finished ones are committed however this ends."""
        self._waiting.extend(videos)
        try:
            while (self._waiting or self._running) and not self._callbacks.should_stop():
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
        for decoder in list(self._running):
            silent_s = now - self._asked_at.get(decoder, now)
            if max(silent_s, decoder.report.stuck_s) > spec.decode_timeout_s:
                self._lose(decoder, Failure("hang", f"no frame for {spec.decode_timeout_s:g} s"))
        for actor, asked_at in list(self._asked_at.items()):
            if now - asked_at > spec.worker_timeout_s and actor not in self._running:
                reason = f"a {actor.role} actor gave no answer for {spec.worker_timeout_s:g} s"
                self._note(f"{reason}, and is being replaced")
                self._lose(actor, Failure("crew", reason))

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
        while self._waiting and self._idle and (stages := self._pools.choose_stages(self._idle[0])):
            decoder, video = self._idle.popleft(), self._waiting.popleft()
            self._running[decoder], decoder.report = _Running(video, stages), ActorReport()
            for actor in stages:
                actor.load += 1
            call = decoder.handle.process.remote(
                self._callbacks.task_of(video), stage_actors(stages)
            )
            self._calls[call] = decoder, partial(self._on_outcome, decoder)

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
        actor.ready, actor.node = ready, ready.node
        self._failed_starts[actor.role] = 0
        if actor.role == "decode":
            self._idle.append(actor)
        elif actor.role == "model":
            self._pools.nodes = live_nodes()
            self._metrics.engine.labels(ready.engine).set(1)
            self._callbacks.on_engine(ready)
            self._ticked_at = 0.0  # the actors that go beside it can start now

    def _on_report(self, actor: PooledActor, report: ActorReport) -> None:
        del self._asked_at[actor]
        if report.first_detection_at and not actor.report.first_detection_at:
            at = datetime.fromtimestamp(report.first_detection_at).astimezone()
            log.info("a model actor detected its first frames at %s", at.isoformat())
        actor.report = report
        self._metrics.take(report, actor.role, self._node_name(actor))
        self._tracker.add_busy(actor.role, sum(seconds for _, seconds in report.timings))

    def _on_outcome(self, decoder: PooledActor, outcome: VideoResult | Failure) -> None:
        self._idle.append(decoder)
        if isinstance(outcome, Failure):
            self._on_failure(decoder, outcome)
            return
        if self._spec.index:
            self._metrics.index.labels("hit" if outcome.from_index else "miss").inc()
        if outcome.note:
            self._note(outcome.note)
        self._finish(self._release(decoder).video, outcome.rows)

    def _on_error(self, actor: PooledActor, error: Exception) -> None:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, GroundingError):  # such as an engine that this node cannot run
            raise cause
        if not actor.ready:
            self._failed_starts[actor.role] += actor.node is None or actor.node in live_nodes()
            if self._failed_starts[actor.role] >= _FAILED_STARTS:
                raise GroundingError(f"the {actor.role} actors do not start: {cause}")
        log.info("lost a %s actor: %s", actor.role, cause)
        # Ray's memory monitor picks its victim from the whole node.
        if isinstance(error, ray.exceptions.OutOfMemoryError):
            self._lose(actor, Failure("crew", "the node ran out of memory"))
        else:
            self._lose(actor, Failure("crash", "its process died"))

    def _lose(self, actor: PooledActor, failure: Failure) -> None:
        self._pools.remove(actor)
        self._metrics.restarts.labels(actor.role).inc()
        self._asked_at.pop(actor, None)
        if actor in self._idle:
            self._idle.remove(actor)
        if actor in self._running:
            self._on_failure(actor, failure)

    def _on_failure(self, decoder: PooledActor, failure: Failure) -> None:
        running = self._release(decoder)
        log.info("%s: %s (%s)", running.video.id, failure.kind, failure.message)
        nodes = {actor.node for actor in (decoder, *running.stages)}
        if failure.kind == "crew":
            failure = Failure("crew", failure.message.partition("\n")[0])
            self._drop_dead(running.stages)
        rows = self._retries.on_failure(running.video, failure, nodes, live_nodes())
        if rows and all(map(node_responds, nodes)):
            self._finish(running.video, rows)
        else:
            self._metrics.retries.labels(failure.kind).inc()
            self._waiting.append(running.video)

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

    def _release(self, decoder: PooledActor) -> _Running:
        running = self._running.pop(decoder)
        for actor in running.stages:
            actor.load -= 1
        return running

    def _finish(self, video: VideoFile, rows: VideoRows) -> None:
        self._writer.add(rows)
        self._tracker.finish(video, rows.video)
        self._metrics.count_video(rows.video, len(rows.tubes or ()))
        log.info("%s: %s", video.id, rows.video.get("error") or rows.video["status"])

    def _commit(self) -> None:
        with self._metrics.stage_seconds.labels("write").time():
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
        metrics.remaining.set(len(self._waiting) + len(self._running))
        metrics.queue_depth.labels("decode").set(len(self._waiting))
        metrics.queue_depth.labels("detect").set(
            sum(m.report.chunks_waiting for m in self._running)
        )
        metrics.set_actors(Counter((actor.role, self._node_name(actor)) for actor in ready))
        running = [
            (r.video, m.report.share_done, m.report.video_s) for m, r in self._running.items()
        ]
        self._callbacks.on_progress(
            self._tracker.now(running, Counter(actor.role for actor in ready))
        )

    def _node_name(self, actor: PooledActor) -> str:
        node = self._pools.nodes.get(actor.node or "")
        return node.name if node else "lost"

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            log.warning("%s", note)
