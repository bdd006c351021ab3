"""Running a job from its plan to its last commit."""

import logging
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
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
from grounding.jobs.forgetting import prune
from grounding.jobs.metrics import Metrics
from grounding.jobs.planning.changes import describe_gone
from grounding.jobs.planning.estimate import indexed_share
from grounding.jobs.planning.plan import JobPlan, Planner
from grounding.jobs.planning.settings import verifier_record
from grounding.jobs.progress import Progress, ProgressTracker
from grounding.jobs.queue import WorkQueue
from grounding.jobs.spec import JobSpec
from grounding.jobs.summary import JobSummary
from grounding.jobs.verifying import VerifyStage
from grounding.jobs.webhook import post_hits
from grounding.query.learning.learner import JudgedByVideo
from grounding.query.models import ChosenModel
from grounding.query.tube_check import TubeCheck
from grounding.query.verifying.settings import VerifierSettings
from grounding.results.folder import METRICS
from grounding.results.history import History
from grounding.results.lease import Lease
from grounding.results.novelty import count_hits
from grounding.results.revising import revise_hits
from grounding.results.schema import FORMAT_VERSION
from grounding.results.segments import SEGMENTS, drop_empty_folder
from grounding.results.writer import OutputWriter
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import encode_sentences

log = logging.getLogger(__name__)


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
        self._verifier: dict[str, Any] | None = None  # of job.json
        self._progress, self._ray = Progress(), ExitStack()

    def run(self) -> JobSummary:
        spec, metrics, lease, folder = self._spec, self._metrics, self._lease, self._planner.folder
        self._planner.check_model(self._bundle.manifest)
        self._planner.check_corrections(self._corrections_used)
        with metrics.served(spec.metrics_host, spec.metrics_port), lease:
            has_earlier_model = self._planner.check_model(self._bundle.manifest)
            self._planner.check_corrections(self._corrections_used)
            plan = self._planner.plan()
            for note in _notes(plan, self._planner, has_earlier_model=has_earlier_model):
                log.warning("%s", note)
            self._begin(plan)
            tracker = ProgressTracker(plan, self._sampling)
            self._show(tracker.now([], Counter()))
            with self._ray:
                if plan.todo:
                    self._process(plan, tracker)
                if spec.verifying and not self._signal:
                    self._verify(spec.verifying)
            with self._noting_signals():
                self._writer.parts.merge_small_parts(lambda: self._signal is not None)
                if self._catalogue and not self._signal:
                    self._catalogue.finish(prune=spec.prune)
            drop_empty_folder(folder.location)
            metrics.set_hits(hits := count_hits(folder))
            if not self._signal:
                self._end()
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
            hits.found,
            hits.new,
        )

    def _begin(self, plan: JobPlan) -> None:
        """Bring the catalogue and the output up to date with all that needs no model."""
        spec, metrics, writer, folder = (
            self._spec,
            self._metrics,
            self._writer,
            self._planner.folder,
        )
        earlier, is_update = folder.job() or {}, bool(self._planner.differences)
        self._engines, self._decoders = earlier.get("engines", {}), earlier.get("decoders", {})
        writer.history = history = History.of(earlier)
        history.begin_run(is_update=is_update)
        before = None if is_update else earlier.get("verifier")
        self._verifier = verifier_record(spec) or before
        history.verified_until = history.verified_until if self._verifier == before else None
        history.posted_until = history.posted_until or (history.new_since if spec.webhook else None)
        writer.recover()
        if plan.pruned:
            prune(folder, writer, plan.pruned, spec.index)
        if spec.index and spec.sources:
            index = self._model.index(spec.index, spec.preset)
            self._catalogue = CatalogueWriter(index, is_the_goal=spec.index_only)
            follow_plan(self._catalogue, plan)
        writer.start(self._record())
        metrics.tubes.inc(writer.drop((), plan.redone))
        writer.parts.edit(plan.edits)
        writer.expect_again(plan.redone)
        writer.drop_segments(plan.kept)
        for row in plan.kept:
            metrics.count_video(row, 0)
        metrics.planned.set(len(plan.todo) + len(plan.kept))
        metrics.set_hits(count_hits(folder))

    def _verify(self, settings: VerifierSettings) -> None:
        spec, history, folder = self._spec, self._writer.history, self._planner.folder
        stage = VerifyStage(
            settings,
            self._planner,
            self._model,
            self._metrics,
            lambda: self._sentences[1] if self._corrections else {},
        )

        def on_done(count: int) -> None:
            if self._signal:
                raise Interrupted(self._signal)
            share = count / len(hits)
            self._show(replace(self._progress, share_done=share, checks=(count, len(hits))))

        if hits := stage.chosen(history):
            environment = self._environment
            with self._noting_signals():
                checked, only_found = (
                    stage.check(hits, environment, on_done),
                    spec.keep is Keep.FOUND,
                )
                revise_hits(
                    folder, self._writer, checked, threshold=spec.threshold, only_found=only_found
                )
        history.verified_until = history.now()

    def _end(self) -> None:
        history, url = self._writer.history, self._spec.webhook
        if url and history.posted_until:
            self._writer.start(self._record())  # posting may take long, and be killed
            is_posted = post_hits(url, self._planner.folder, history.posted_until)
            history.posted_until = history.now() if is_posted else history.posted_until
            self._metrics.unposted.set(not is_posted)
        history.is_finished = True
        self._writer.start(self._record())
        self._metrics.finished_at.set_to_current_time()

    @cached_property
    def _environment(self) -> dict[str, str]:
        """For the actors. Ray is connected at its first use, and for as long as `_ray` lasts."""
        return self._ray.enter_context(connect(self._spec.address))

    @cached_property
    def _sentences(self) -> tuple[list[EncodedSentence], JudgedByVideo]:
        def show(done: int, total: int) -> None:
            if self._signal:
                raise Interrupted(self._signal)
            self._show(replace(self._progress, texts=(done, total)))

        readings = [query.reading for query in self._planner.queries]
        with self._noting_signals():
            encoded = encode_sentences(readings, load_text_encoders(self._bundle, show))
        self._progress = replace(self._progress, texts=None)
        if self._corrections and not self._signal:
            return self._corrections.learn(encoded)
        return encoded, JudgedByVideo()

    def _process(self, plan: JobPlan, tracker: ProgressTracker) -> None:
        spec = self._spec
        if not spec.sources:
            tracker.indexed_share = 1.0
        elif spec.index:  # on a thread of its own, since opening a file can hang
            threading.Thread(target=self._sample_index, args=(plan, tracker), daemon=True).start()
        encoded, judged = self._sentences
        if self._signal:
            return
        environment = self._environment
        with self._noting_signals():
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
            queue = WorkQueue(plan.todo, self._sampling, plan.stored)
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
            "spec": spec.model_dump(mode="json", exclude={"webhook"}) | places | sources,
            "bundle_hash": self._bundle.manifest.hash,
            "model_hash": self._model.hash,
            "corrections": self._corrections_used,
            "verifier": self._verifier,
            "history": self._writer.history.model_dump(mode="json"),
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
        self._progress, self._lease.progress = progress, asdict(progress)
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


def _notes(plan: JobPlan, planner: Planner, *, has_earlier_model: bool) -> Iterator[str]:
    yield from (f"updating the output, as {change}" for change in planner.differences)
    if plan.outdated:
        yield (
            f"{plan.outdated:,} videos keep their earlier answers until a run has them in its "
            "sources or its --index"
        )
    if has_earlier_model and plan.kept:
        yield (
            f"{len(plan.kept)} videos were answered by an earlier release's model, whose scores "
            "may be on another scale. They keep their rows. To redo them, add --update"
        )
    if plan.moved:
        yield f"{plan.moved} videos have moved or been renamed, and keep their answers"
    if plan.gone:
        yield describe_gone(plan.gone, prune=planner.spec.prune)
