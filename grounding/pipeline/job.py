"""Running a job from its plan to its last commit."""

import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from grounding import __version__
from grounding.bundles.loading import load_text_encoders
from grounding.choices import Keep
from grounding.errors import Interrupted
from grounding.evidence.encoding import EncodedSentence, encode_sentences
from grounding.io.storage import Location
from grounding.pipeline.cluster import connect
from grounding.pipeline.messages import ActorInfo, ActorSettings, ModelSource
from grounding.pipeline.metrics import Metrics
from grounding.pipeline.progress import Progress, ProgressTracker
from grounding.planning.models import ChosenModel
from grounding.planning.plan import JobPlan, Planner
from grounding.planning.spec import JobSpec
from grounding.results.folder import METRICS
from grounding.results.lease import Lease
from grounding.results.schema import FORMAT_VERSION
from grounding.results.writer import OutputWriter

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class JobSummary:
    """What a job's output holds, earlier runs included.

    Attributes:
        output: Its full path or URI.
        ok: The videos that were read whole.
        partial: The damaged videos, of which the readable part was used.
        failed: The videos that have no answers.
        processed: The videos that this run did.
        engine: The runtime that the models last ran on; None if they never have.
    """

    output: str
    ok: int
    partial: int
    failed: int
    processed: int
    engine: str | None

    @property
    def failed_share(self) -> float:
        """Of all the videos, those that are failed or partial."""
        return (self.partial + self.failed) / max(self.ok + self.partial + self.failed, 1)


class Job:
    def __init__(
        self,
        spec: JobSpec,
        planner: Planner,
        model: ChosenModel,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._spec, self._planner, self._on_progress = spec, planner, on_progress
        self._model, self._bundle, self._sampling = model, model.bundle, model.sampling(spec.preset)
        self._metrics, self._lease = Metrics(), Lease(planner.folder.location)
        self._writer = OutputWriter(planner.folder, self._lease.check, model.hash)
        self._engines: dict[str, str] = {}
        self._signal: int | None = None

    def run(self) -> JobSummary:
        spec, metrics, lease = self._spec, self._metrics, self._lease
        self._planner.check_model(self._model.hash)
        with metrics.served(spec.metrics_host, spec.metrics_port), lease:
            earlier_model = self._planner.check_model(self._model.hash)
            plan = self._planner.plan()
            self._engines = (self._planner.folder.job() or {}).get("engines", {})
            if earlier_model and plan.kept:
                log.warning(
                    "%d videos were answered by an earlier release's model, and keep their rows. "
                    "To redo them, run the job with a new output folder",
                    len(plan.kept),
                )
            self._writer.add_missing_columns()
            self._writer.start(self._record())
            metrics.tubes.inc(self._writer.clean_up(plan.redo))
            for row in plan.kept:
                metrics.count_video(row, 0)
            metrics.planned.set(len(plan.todo) + len(plan.kept))
            tracker = ProgressTracker(plan.todo, plan.already)
            self._show(tracker.now([], Counter()))
            if plan.todo:
                self._process(plan, tracker)
            self._writer.write_file(METRICS, metrics.text())
            if self._signal:
                raise Interrupted(self._signal)
            lease.end_state = "finished"
        counts = Counter(tracker.now([], Counter()).by_status)
        return JobSummary(
            str(self._planner.folder.location),
            counts["ok"],
            counts["partial"],
            counts["failed"],
            len(plan.todo),
            self._record()["engine"],
        )

    def _process(self, plan: JobPlan, tracker: ProgressTracker) -> None:
        spec = self._spec
        with ThreadPoolExecutor(1) as helper:
            encoded = helper.submit(self._encoded, plan)  # while Ray starts
            with connect(spec.address) as environment, self._noting_signals():
                import ray  # only now: see `cluster`

                from grounding.pipeline.coordinator import Callbacks, Coordinator
                from grounding.pipeline.pools import ActorPools

                settings = replace(self._settings(), environment=environment)
                pools = ActorPools(
                    spec.pools,
                    settings,
                    self._source(shares_machine=bool(environment)),  # only a private Ray has one
                    ray.put(encoded.result()),
                    can_grow=bool(spec.address),
                )
                callbacks = Callbacks(
                    plan.task_of, self._on_engine, self._show, lambda: self._signal is not None
                )
                Coordinator(spec, pools, self._writer, self._metrics, tracker, callbacks).run(
                    plan.todo
                )

    def _encoded(self, plan: JobPlan) -> list[EncodedSentence]:
        return encode_sentences(
            [query.reading for query in plan.queries], load_text_encoders(self._bundle)
        )

    def _settings(self) -> ActorSettings:
        spec, manifest = self._spec, self._bundle.manifest
        return ActorSettings(
            sampling=self._sampling,
            decoder=spec.decoder,
            limits=spec.limits,
            only_found=spec.keep is Keep.FOUND,
            follow_tracks=self._model.follows_tracks,
            has_views=manifest.view_model is not None,
            index=self._model.index(spec.index, spec.preset) if spec.index else None,
        )

    def _source(self, *, shares_machine: bool) -> ModelSource:
        import ray

        spec, bundle = self._spec, self._bundle
        place, manifest = self._model.location, bundle.manifest.for_workers()
        files = {}
        if spec.address and place.is_local:
            files = {name: ray.put((bundle.folder / name).read_bytes()) for name in manifest.files}
        verified = bundle.folder.resolve() if shares_machine else None
        return ModelSource(manifest, place, files, spec.engine, self._model.training_free, verified)

    def _record(self) -> dict[str, Any]:
        spec = self._spec
        places = {
            key: str(Location.parse(value))
            for key in ("output", "queries", "index", "videos")
            if (value := getattr(spec, key))
        }
        sources = {"sources": [str(Location.parse(source)) for source in spec.sources]}
        return {
            "format_version": FORMAT_VERSION,
            "grounding_version": __version__,
            "spec": spec.model_dump(mode="json") | places | sources,
            "bundle_hash": self._bundle.manifest.hash,
            "model_hash": self._model.hash,
            "engine": next(reversed(self._engines), None),
            "engines": self._engines,
            "queries": [
                query.record() | {"ignored": words}
                for query, words in zip(self._planner.queries, self._planner.ignored, strict=True)
            ],
        }

    def _on_engine(self, ready: ActorInfo) -> None:
        if list(self._engines.items())[-1:] != [(ready.engine, ready.reason)]:
            self._engines.pop(ready.engine, None)
            self._engines[ready.engine] = ready.reason
            self._writer.start(self._record())
        log.info("a model actor is ready on %s (%s)", ready.engine, ready.reason)

    def _show(self, progress: Progress) -> None:
        self._lease.progress = asdict(progress)
        self._on_progress(progress)

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """Ctrl-C and SIGTERM end the loop between two of its steps, never in the middle of one."""

        def note(number: int, _: object) -> None:
            self._signal, self._lease.end_state = number, "interrupted"

        if threading.current_thread() is not threading.main_thread():
            yield
            return
        before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
