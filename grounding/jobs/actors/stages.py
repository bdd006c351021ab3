"""The model, link and select actors: thin wrappers that time the plain stages."""

import os
import threading
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import ray
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Engine, Names
from grounding.engines.devices import gpu_readings
from grounding.engines.merging import Merged
from grounding.errors import InputError
from grounding.jobs.actors.messages import ActorInfo, ActorReport, ActorSettings, ModelSource
from grounding.jobs.actors.stopwatch import Stopwatch
from grounding.query.path import Batch, sentences_of
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.windows import TimeRange
from grounding.stgrn.grounder import StgrnEngines
from grounding.stgrn.steps import Prepared, WindowSteps
from grounding.stgrn.tubes.values import Tube

if TYPE_CHECKING:
    from grounding.bundles.loading import Models
    from grounding.bundles.manifest import Bundle, GraphName

_STAGES = {"detector": "detect", "views": "embed"}


class Actor:
    def __init__(self, settings: ActorSettings) -> None:
        os.environ.update(settings.environment)
        self._settings, self._stopwatch = settings, Stopwatch()

    def start(self) -> ActorInfo:
        return ActorInfo(ray.get_runtime_context().get_node_id())

    def report(self) -> ActorReport:
        return self._stopwatch.collect()


class ModelActor(Actor):
    """It only calls engines: whatever else it did would leave the GPU idle."""

    def __init__(
        self, settings: ActorSettings, source: ModelSource, threads: int, has_gpu: bool
    ) -> None:
        super().__init__(settings)
        self._source, self._threads, self._has_gpu = source, threads, has_gpu
        self._first_detection_at: float | None = None
        self._device = threading.Lock()

    def start(self) -> ActorInfo:
        if not self._has_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        bundle = self._bundle()
        self._models = models = self._load(bundle)
        engines: dict[GraphName, Engine] = {
            "detector": models.detector,
            "views": models.viewer.engine,
        }
        self._engines = {
            graph: Merged(
                _Timed(engine, self._stopwatch, _STAGES[graph]),
                bundle.max_batch(graph),
                self._device,
            )
            for graph, engine in engines.items()
        }
        gpu = os.environ.get("CUDA_VISIBLE_DEVICES") if self._has_gpu else None
        return ActorInfo(super().start().node, models.engine, models.reason, gpu)

    def run(self, graph: "GraphName", inputs: Arrays, outputs: Names) -> Arrays:
        results = self._engines[graph].run(inputs, outputs)
        self._first_detection_at = self._first_detection_at or time.time()
        return results

    def label(self, window: Arrays) -> Arrays:
        with self._device, self._stopwatch.timing("ground"):
            return self._stgrn.label(window)

    def ground(self, window: Arrays, labels: Arrays, batches: list[Arrays]) -> list[Arrays]:
        sentences = sum(len(batch["word_ids"]) for batch in batches)
        with self._device, self._stopwatch.timing("ground", batch=sentences or None):
            return self._stgrn.predict(window, labels, batches)

    def report(self) -> ActorReport:
        with self._device:  # an engine that hangs must leave this unanswered
            report = super().report()
        report.gpus, report.first_detection_at = gpu_readings(), self._first_detection_at
        return report

    @property
    def _stgrn(self) -> StgrnEngines:
        assert self._models.grounder.engines is not None
        return self._models.grounder.engines

    def _load(self, bundle: "Bundle") -> "Models":
        from grounding.bundles.loading import load_models

        source = self._source
        return load_models(
            bundle,
            source.engine,
            training_free=source.training_free,
            threads=self._threads,
            needs_gpu=self._has_gpu,
            check_tubes=source.tube_check or (lambda _: None),
        )

    def _bundle(self) -> "Bundle":
        from grounding.bundles.fetching import cached_copy, fetch_bundle
        from grounding.bundles.manifest import Bundle

        source = self._source
        try:
            if source.verified:
                return Bundle(source.verified, source.manifest)
            bundle = fetch_bundle(source.location, for_workers=True)
            if bundle.manifest.files == source.manifest.files:
                return bundle
            raise InputError(f"the bundle {source.location} has changed since the job started.")
        except InputError:
            if not source.files:
                raise
        return cached_copy(
            source.manifest, lambda name: ray.get(source.files[name]), str(source.location)
        )


class _Timed:
    def __init__(self, engine: Engine, stopwatch: Stopwatch, stage: str) -> None:
        self._engine, self._stopwatch, self._stage = engine, stopwatch, stage

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        with self._stopwatch.timing(self._stage, batch=len(next(iter(inputs.values())))):
            return self._engine.run(inputs, outputs)


class LinkActor(Actor):
    """It also computes the evidence, which is most of the work where there are many sentences."""

    def __init__(self, settings: ActorSettings, encoded: Sequence[EncodedSentence]) -> None:
        super().__init__(settings)
        self._encoded, self._steps = encoded, WindowSteps(settings.stgrn)

    def link(self, regions: Regions) -> tuple[Graph, Arrays]:
        with self._stopwatch.timing("link"):
            graph = link(regions)
            return graph, self._steps.window_inputs(graph)

    def prepare(
        self,
        graph: Graph,
        batch: Batch,
        range_s: TimeRange,
    ) -> tuple[Prepared, list[Arrays]]:
        with self._stopwatch.timing("evidence", batch=len(batch)):
            sentences, limits = sentences_of(batch, self._encoded), self._settings.limits
            return self._steps.prepare(graph, sentences, range_s, limits.hopeless_below)


class SelectActor(Actor):
    def __init__(self, settings: ActorSettings) -> None:
        super().__init__(settings)
        self._steps = WindowSteps(settings.stgrn)

    def select(
        self,
        graph: Graph,
        prepared: Prepared,
        predicted: list[Arrays],
        range_s: TimeRange,
        is_only: bool,
    ) -> list[list[Tube]]:
        with self._stopwatch.timing("select"):
            return self._steps.select(
                graph, prepared, predicted, range_s, self._settings.limits, is_only=is_only
            )
