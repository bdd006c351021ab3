"""Running a job from its plan to its last commit."""

import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from grounding import __version__
from grounding.bundles.texts import load_text_encoders
from grounding.choices import Decoder, EngineName, Keep
from grounding.errors import InputError, Interrupted
from grounding.index.cataloguing import CatalogueWriter
from grounding.io.storage import Location
from grounding.jobs.actors.messages import ActorInfo, ActorSettings, ModelSource
from grounding.jobs.cataloguing import follow_plan
from grounding.jobs.cluster import connect
from grounding.jobs.correcting import JobCorrections
from grounding.jobs.metrics import Metrics
from grounding.jobs.planning.changes import describe_gone
from grounding.jobs.planning.estimate import indexed_share
from grounding.jobs.planning.plan import JobPlan, Planner
from grounding.jobs.progress import Progress, ProgressTracker
from grounding.jobs.queue import WorkQueue
from grounding.jobs.spec import JobSpec
from grounding.query.learning.learner import JudgedByVideo
from grounding.query.models import ChosenModel
from grounding.query.tube_check import TubeCheck
from grounding.results.folder import METRICS
from grounding.results.lease import Lease
from grounding.results.schema import FORMAT_VERSION
from grounding.results.segments import SEGMENTS, drop_empty_folder
from grounding.results.writer import OutputWriter
from grounding.stgrn.evidence.encoding import EncodedSentence, encode_sentences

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
        gone: The videos that the archive has lost. The counts above leave them out.
        unread_folders: The folders that could not be read. No count has their videos.
    """

    output: str
    ok: int
    partial: int
    failed: int
    processed: int
    engine: str | None
    gone: int = 0
    unread_folders: int = 0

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
        corrections: JobCorrections | None = None,
    ) -> None:
        self._corrections = corrections
        self._corrections_used = corrections.record() if corrections else None
        self._spec, self._planner, self._on_progress = spec, planner, on_progress
        self._model, self._bundle, self._sampling = model, model.bundle, model.sampling(spec.preset)
        self._metrics, self._lease = Metrics(), Lease(planner.folder.location)
        self._writer = OutputWriter(planner.folder, self._lease.check, model.hash)
        self._engines: dict[str, str] = {}
        self._decoders: dict[str, str] = {}
        self._signal: int | None = None
        self._catalogue: CatalogueWriter | None = None

    def run(self) -> JobSummary:
        spec, metrics, lease = self._spec, self._metrics, self._lease
        self._planner.check_model(self._bundle.manifest)
        self._planner.check_corrections(self._corrections_used)
        with metrics.served(spec.metrics_host, spec.metrics_port), lease:
            earlier_model = self._planner.check_model(self._bundle.manifest)
            self._planner.check_corrections(self._corrections_used)
            plan = self._planner.plan()
            earlier = self._planner.folder.job() or {}
            self._engines, self._decoders = earlier.get("engines", {}), earlier.get("decoders", {})
            if earlier_model and plan.kept:
                log.warning(
                    "%d videos were answered by an earlier release's model, whose "
                    "scores may be on another scale. They keep their rows. To redo them, "
                    "run the job with a new output folder",
                    len(plan.kept),
                )
            if plan.moved:
                log.warning(
                    "%d videos have moved or been renamed, and keep their answers", plan.moved
                )
            if plan.gone:
                log.warning("%s", describe_gone(plan.gone, prune=spec.prune))
            if spec.index:
                index = self._model.index(spec.index, spec.preset)
                self._catalogue = CatalogueWriter(index, is_the_goal=spec.index_only)
                follow_plan(self._catalogue, plan)
            self._writer.recover()
            self._writer.start(self._record())
            metrics.tubes.inc(self._writer.drop(plan.dropped))
            self._writer.parts.edit(plan.edits)
            self._writer.drop_segments(plan.kept)
            for row in plan.kept:
                metrics.count_video(row, 0)
            metrics.planned.set(len(plan.todo) + len(plan.kept))
            tracker = ProgressTracker(plan, self._sampling)
            self._show(tracker.now([], Counter()))
            if plan.todo:
                self._process(plan, tracker)
            with self._noting_signals():
                self._writer.parts.merge_small_parts(lambda: self._signal is not None)
                if self._catalogue and not self._signal:
                    self._catalogue.finish(prune=spec.prune)
            drop_empty_folder(self._planner.folder.location)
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
            len(plan.todo) - tracker.vanished,
            self._record()["engine"],
            len(plan.gone) + tracker.vanished,
            len(self._planner.listing.unread),
        )

    def _process(self, plan: JobPlan, tracker: ProgressTracker) -> None:
        spec = self._spec
        if spec.index:  # on a thread of its own, since opening a file can hang
            threading.Thread(target=self._sample_index, args=(plan, tracker), daemon=True).start()
        with self._noting_signals():
            encoded = self._encoded(plan, tracker.now([], Counter()))
        if self._signal:
            return
        judged = JudgedByVideo()
        if self._corrections:
            encoded, judged = self._corrections.learn(encoded)
        with connect(spec.address) as environment, self._noting_signals():
            import ray  # only now: see `cluster`

            from grounding.jobs.actors.pools import ActorPools, uses_gpus
            from grounding.jobs.coordinator import Callbacks, Coordinator

            use_gpus = uses_gpus(spec.pools, spec.engine)
            if spec.decoder is Decoder.NVDEC and not use_gpus:
                raise InputError(
                    "--decoder nvdec needs the models to run on a GPU, and this job has none. Use "
                    "--decoder auto, or see `grounding doctor`."
                )
            pools = ActorPools(
                spec.pools,
                replace(self._settings(environment), judged=judged),
                # Only a private Ray has an environment.
                self._source(shares_machine=bool(environment), use_gpus=use_gpus),
                ray.put(encoded),
                sentences=max(map(plan.assignment.count, plan.todo)),
                use_gpus=use_gpus,
                can_grow=bool(spec.address),
            )
            callbacks = Callbacks(
                plan.queries_of,
                self._on_decoder,
                self._on_engine,
                self._show,
                lambda: self._signal is not None,
            )
            queue = WorkQueue(plan.todo, self._sampling)
            Coordinator(
                spec,
                queue,
                pools,
                self._writer,
                self._metrics,
                tracker,
                callbacks,
                self._catalogue,
            ).run()

    def _sample_index(self, plan: JobPlan, tracker: ProgressTracker) -> None:
        index = self._model.index(self._spec.index or "", self._spec.preset)
        tracker.indexed_share = indexed_share(plan.todo, index)

    def _encoded(self, plan: JobPlan, progress: Progress) -> list[EncodedSentence]:
        def show(done: int, total: int) -> None:
            if self._signal:
                raise Interrupted(self._signal)
            self._show(replace(progress, texts=(done, total)))

        readings = [query.reading for query in plan.queries]
        return encode_sentences(readings, load_text_encoders(self._bundle, show))

    def _settings(self, environment: dict[str, str]) -> ActorSettings:
        import ray

        from grounding.jobs.actors.remote import OnNode

        spec, private = self._spec, self._planner.folder.location / SEGMENTS
        index = self._model.index(spec.index or str(private), spec.preset)
        if not spec.index and private.is_local and not environment:  # other nodes may not see it
            index = replace(index, folder=OnNode(private, ray.get_runtime_context().get_node_id()))
        return ActorSettings(
            sampling=self._sampling,
            view_px=self._bundle.manifest.view_px,
            decoder=spec.decoder,
            segment_s=spec.segment_s,
            limits=spec.limits,
            only_found=spec.keep is Keep.FOUND,
            stgrn=self._model.stgrn,
            index=index,
            is_index_private=not spec.index,
            environment=environment,
        )

    def _source(self, *, shares_machine: bool, use_gpus: bool) -> ModelSource:
        import ray

        model = self._model.for_gpus() if use_gpus else self._model
        spec, bundle, training_free = self._spec, model.bundle, model.training_free
        place, manifest = model.location, bundle.manifest.for_workers()
        files = {}
        if spec.address and place.is_local:
            files = {name: ray.put((bundle.folder / name).read_bytes()) for name in manifest.files}
        verified = bundle.folder.resolve() if shares_machine else None
        needs_check = use_gpus and spec.engine is not EngineName.ONNX_CPU
        check = TubeCheck.on_cpu(bundle, training_free=training_free) if needs_check else None
        return ModelSource(manifest, place, files, spec.engine, training_free, verified, check)

    def _record(self) -> dict[str, Any]:
        spec = self._spec
        places = {
            key: str(Location.parse(value))
            for key in ("output", "queries", "index", "videos", "corrections")
            if (value := getattr(spec, key))
        }
        sources = {"sources": [str(Location.parse(source)) for source in spec.sources]}
        return {
            "format_version": FORMAT_VERSION,
            "grounding_version": __version__,
            "spec": spec.model_dump(mode="json") | places | sources,
            "bundle_hash": self._bundle.manifest.hash,
            "model_hash": self._model.hash,
            "corrections": self._corrections_used,
            "engine": next(reversed(self._engines), None),
            "engines": self._engines,
            "decoders": self._decoders,
            "unread_folders": self._planner.listing.unread,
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

    def _on_decoder(self, decoder: Decoder, reason: str) -> None:
        if self._decoders.get(decoder) != reason:
            self._decoders[decoder] = reason
            self._writer.start(self._record())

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
