"""The model, link and select actors: thin wrappers that time the plain stages."""

import os
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import ray

from grounding.engines.devices import gpu_readings
from grounding.errors import InputError
from grounding.evidence.encoding import EncodedSentence
from grounding.graph.linking import Graph, link
from grounding.graph.windows import TimeRange
from grounding.pipeline.messages import ActorInfo, ActorReport, ActorSettings, ModelSource
from grounding.pipeline.stopwatch import Stopwatch
from grounding.regions.values import Regions, Views
from grounding.search.video import select
from grounding.tubes.values import Scores, Tube
from grounding.video.values import FrameChunk

if TYPE_CHECKING:
    from grounding.bundles.manifest import Bundle
    from grounding.detectors.siglip.pictures import ViewBatch


class Actor:
    def __init__(self, settings: ActorSettings) -> None:
        os.environ.update(settings.environment)
        self._settings, self._stopwatch = settings, Stopwatch()

    def start(self) -> ActorInfo:
        return ActorInfo(ray.get_runtime_context().get_node_id())

    def report(self) -> ActorReport:
        return self._stopwatch.collect()


class ModelActor(Actor):
    def __init__(self, settings: ActorSettings, source: ModelSource, threads: int) -> None:
        super().__init__(settings)
        self._source, self._threads = source, threads
        self._first_detection_at: float | None = None

    def start(self) -> ActorInfo:
        from grounding.bundles.loading import load_models

        source = self._source
        self._models = load_models(
            self._bundle(), source.engine, training_free=source.training_free, threads=self._threads
        )
        return ActorInfo(super().start().node, self._models.engine, self._models.reason)

    def set_sentences(self, encoded: Sequence[EncodedSentence]) -> None:
        self._encoded = encoded

    def detect(self, chunk: FrameChunk) -> Regions:
        from grounding.detectors.owlvit.detection import detect

        with self._stopwatch.timing("detect", batch=len(chunk.pixels)):
            regions = detect(self._models.detector, chunk)
        self._first_detection_at = self._first_detection_at or time.time()
        return regions

    def embed(self, batch: "ViewBatch") -> Views:
        from grounding.detectors.siglip.embedding import embed

        assert self._models.viewer is not None
        with self._stopwatch.timing("embed", batch=len(batch.pictures)):
            return embed(self._models.viewer, batch)

    def ground(self, graph: Graph, queries: list[int]) -> list[Scores]:
        with self._stopwatch.timing("ground", batch=len(queries)):
            return self._models.grounder.score(graph, [self._encoded[query] for query in queries])

    def report(self) -> ActorReport:
        report = super().report()
        report.gpus, report.first_detection_at = gpu_readings(), self._first_detection_at
        return report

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


class LinkActor(Actor):
    def link(self, regions: Regions) -> Graph:
        with self._stopwatch.timing("link"):
            return link(regions)


class SelectActor(Actor):
    def select(self, graph: Graph, scores: list[Scores], range_s: TimeRange) -> list[list[Tube]]:
        settings = self._settings
        with self._stopwatch.timing("select"):
            return select(
                graph, scores, range_s, settings.limits, follow_tracks=settings.follow_tracks
            )
