"""The driver's loop: it gives each decoder one video at a time, and commits what comes back."""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

from grounding.errors import GroundingError
from grounding.pipeline.actors import Ready
from grounding.pipeline.cluster import answers, live_nodes, ray
from grounding.pipeline.messages import Finished, Report, Setback
from grounding.pipeline.metrics import Metrics
from grounding.pipeline.pools import Member, Pools, as_crew
from grounding.pipeline.progress import Progress, Tracker
from grounding.pipeline.retries import Blame
from grounding.planning.plan import Task
from grounding.planning.spec import JobSpec
from grounding.results.schema import VideoRows
from grounding.results.writer import OutputWriter
from grounding.video.finding import VideoFile

_TICK_S = 0.25
_REPORTS_A_SECOND = 200
_FAILED_STARTS = 5  # in a row, of one pool, before the job gives up
_PATIENCE_S = 30.0
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Hooks:
    task_of: Callable[[VideoFile], Task]
    on_engine: Callable[[Ready], None]
    on_progress: Callable[[Progress], None]
    should_stop: Callable[[], bool]


@dataclass(frozen=True, slots=True)
class _Running:
    video: VideoFile
    crew: list[Member]


class Coordinator:
    def __init__(
        self,
        spec: JobSpec,
        pools: Pools,
        writer: OutputWriter,
        metrics: Metrics,
        tracker: Tracker,
        hooks: Hooks,
    ) -> None:
        self._spec, self._pools, self._writer = spec, pools, writer
        self._metrics, self._tracker, self._hooks = metrics, tracker, hooks
        self._blame = Blame(spec.attempts)
        self._waiting: deque[VideoFile] = deque()
        self._running: dict[Member, _Running] = {}
        self._idle: deque[Member] = deque()
        # Each call under way: whose it is, and what to do with its result.
        self._calls: dict[Any, tuple[Member, Callable[[Any], None]]] = {}
        self._asked_at: dict[Member, float] = {}  # for a report that is still to come
        self._failed_starts: Counter[str] = Counter()
        self._notes: set[str] = set()
        self._ticked_at = self._polled_at = 0.0
        self._committed_at = self._had_model_at = time.monotonic()

    def run(self, videos: Sequence[VideoFile]) -> None:
        """Whatever ends it, what was finished is committed."""
        self._waiting.extend(videos)
        try:
            while (self._waiting or self._running) and not self._hooks.should_stop():
                if time.monotonic() - self._ticked_at >= _TICK_S:
                    self._tick()
                self._dispatch()
                self._receive(_TICK_S)
            self._last_reports()
        finally:
            self._commit()
            self._publish()
            for member in list(self._pools.members):
                self._pools.remove(member)

    def _tick(self) -> None:
        now = self._ticked_at = time.monotonic()
        if self._waiting:
            for member in self._pools.resize(len(self._waiting) + len(self._running)):
                self._calls[member.handle.start.remote()] = member, partial(self._on_ready, member)
        else:
            self._pools.release_spare()
        if now - self._polled_at >= max(0.5, len(self._pools.members) / _REPORTS_A_SECOND):
            self._poll()
        self._drop_hung(now)
        if any(member.ready for member in self._pools.of("model")):
            self._had_model_at = now
        elif now - self._had_model_at > _PATIENCE_S:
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
                self._lose(decoder, Setback("hang", f"no frame for {spec.decode_timeout_s:g} s"))
        for member, asked_at in list(self._asked_at.items()):
            if now - asked_at > spec.worker_timeout_s and member not in self._running:
                reason = f"a {member.role} actor gave no answer for {spec.worker_timeout_s:g} s"
                self._note(f"{reason}, and is being replaced")
                self._lose(member, Setback("crew", reason))

    def _poll(self) -> None:
        self._polled_at = time.monotonic()
        for member in self._pools.members:
            if member.ready and member not in self._asked_at:
                self._asked_at[member] = self._polled_at
                self._calls[member.handle.report.remote()] = (
                    member,
                    partial(self._on_report, member),
                )

    def _dispatch(self) -> None:
        while self._waiting and self._idle and (crew := self._pools.crew_for(self._idle[0])):
            decoder, video = self._idle.popleft(), self._waiting.popleft()
            self._running[decoder], decoder.report = _Running(video, crew), Report()
            for member in crew:
                member.load += 1
            call = decoder.handle.process.remote(self._hooks.task_of(video), as_crew(crew))
            self._calls[call] = decoder, partial(self._on_outcome, decoder)

    def _receive(self, timeout_s: float) -> None:
        calls = list(self._calls)
        if not calls:
            time.sleep(timeout_s)
        elif ray.wait(calls, timeout=timeout_s)[0]:
            for call in ray.wait(calls, num_returns=len(calls), timeout=0)[0]:
                member, handle = self._calls.pop(call)
                if member not in self._pools.members:
                    continue
                try:
                    result = ray.get(call)
                except ray.exceptions.RayError as error:
                    self._on_error(member, error)
                else:
                    handle(result)

    def _on_ready(self, member: Member, ready: Ready) -> None:
        member.ready, member.node = ready, ready.node
        self._failed_starts[member.role] = 0
        if member.role == "decode":
            self._idle.append(member)
        elif member.role == "model":
            self._pools.nodes = live_nodes()
            self._metrics.engine.labels(ready.engine).set(1)
            self._hooks.on_engine(ready)
            self._ticked_at = 0.0  # the actors that go beside it can start now

    def _on_report(self, member: Member, report: Report) -> None:
        del self._asked_at[member]
        if report.first_detection_at and not member.report.first_detection_at:
            at = datetime.fromtimestamp(report.first_detection_at).astimezone()
            log.info("a model actor detected its first frames at %s", at.isoformat())
        member.report = report
        self._metrics.take(report, member.role, self._node_name(member))
        self._tracker.add_busy(member.role, sum(seconds for _, seconds in report.timings))

    def _on_outcome(self, decoder: Member, outcome: Finished | Setback) -> None:
        self._idle.append(decoder)
        if isinstance(outcome, Setback):
            self._set_back(decoder, outcome)
            return
        if self._spec.index:
            self._metrics.index.labels("hit" if outcome.from_index else "miss").inc()
        if outcome.note:
            self._note(outcome.note)
        self._finish(self._release(decoder).video, outcome.rows)

    def _on_error(self, member: Member, error: Exception) -> None:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, GroundingError):  # such as an engine that this node cannot run
            raise cause
        if not member.ready:
            self._failed_starts[member.role] += member.node is None or member.node in live_nodes()
            if self._failed_starts[member.role] >= _FAILED_STARTS:
                raise GroundingError(f"the {member.role} actors do not start: {cause}")
        log.info("lost a %s actor: %s", member.role, cause)
        # Ray's memory monitor picks its victim from the whole node.
        if isinstance(error, ray.exceptions.OutOfMemoryError):
            self._lose(member, Setback("crew", "the node ran out of memory"))
        else:
            self._lose(member, Setback("crash", "its process died"))

    def _lose(self, member: Member, setback: Setback) -> None:
        self._pools.remove(member)
        self._metrics.restarts.labels(member.role).inc()
        self._asked_at.pop(member, None)
        if member in self._idle:
            self._idle.remove(member)
        if member in self._running:
            self._set_back(member, setback)

    def _set_back(self, decoder: Member, setback: Setback) -> None:
        running = self._release(decoder)
        log.info("%s: %s (%s)", running.video.id, setback.kind, setback.message)
        nodes = {member.node for member in (decoder, *running.crew)}
        if setback.kind == "crew":
            setback = Setback("crew", setback.message.partition("\n")[0])
            self._drop_dead(running.crew)
        rows = self._blame.judge(running.video, setback, nodes, live_nodes())
        if rows and all(map(answers, nodes)):
            self._finish(running.video, rows)
        else:
            self._metrics.retries.labels(setback.kind).inc()
            self._waiting.append(running.video)

    def _drop_dead(self, crew: list[Member]) -> None:
        """At once, or the next videos would be sent to the dead actor too."""
        for member in crew:
            try:
                ray.get(member.handle.__ray_ready__.remote(), timeout=_TICK_S)
            except ray.exceptions.GetTimeoutError:
                continue
            except ray.exceptions.RayError as error:
                if member in self._pools.members:
                    self._on_error(member, error)

    def _release(self, decoder: Member) -> _Running:
        running = self._running.pop(decoder)
        for member in running.crew:
            member.load -= 1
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
        metrics, ready = self._metrics, [member for member in self._pools.members if member.ready]
        metrics.remaining.set(len(self._waiting) + len(self._running))
        metrics.queue_depth.labels("decode").set(len(self._waiting))
        metrics.queue_depth.labels("detect").set(
            sum(m.report.chunks_waiting for m in self._running)
        )
        metrics.set_actors(Counter((member.role, self._node_name(member)) for member in ready))
        running = [
            (r.video, m.report.share_done, m.report.video_s) for m, r in self._running.items()
        ]
        self._hooks.on_progress(
            self._tracker.now(running, Counter(member.role for member in ready))
        )

    def _node_name(self, member: Member) -> str:
        node = self._pools.nodes.get(member.node or "")
        return node.name if node else "lost"

    def _note(self, note: str) -> None:
        if note not in self._notes:
            self._notes.add(note)
            log.warning("%s", note)
