"""A job's Prometheus metrics. The driver gathers them from every actor and serves them all."""

from collections import Counter as Tally
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    disable_created_metrics,
    generate_latest,
)

from grounding.choices import Decoder
from grounding.jobs.actors.messages import ActorReport
from grounding.jobs.endpoint import serve
from grounding.results.novelty import HitCounts
from grounding.results.schema import STATUSES

_SECONDS = (0.005, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
_SIZES = (1, 2, 4, 8, 16, 32, 64)
ROLES = ("decode", "nvdec", "model", "link", "select")
_CAUSES = {kind: kind for kind in ("storage", "crash", "hang", "internal", "nvdec")}
_CAUSES["lost_actor"] = "crew"  # the label is public, so it keeps the value that alerts match


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._cards: dict[str, list[str]] = {}  # by node, the one reported last coming first

        def make(kind: Any, name: str, meaning: str, *labels: str, **options: Any) -> Any:
            return kind(f"grounding_{name}", meaning, labels, registry=self._registry, **options)

        self.videos = make(Counter, "videos", "Videos in the output", "status")
        self.video_seconds = make(Counter, "video_seconds", "Seconds of video in the output")
        self.frames = make(Counter, "frames", "Sampled frames of the videos in the output")
        self.tubes = make(Counter, "tubes", "Tube rows in the output")
        self.hits = make(
            Gauge, "hits", "Rows that are found, as of the start or the end of the run"
        )
        self.new_hits = make(Gauge, "new_hits", "Those of them that this run found first")
        self.finished_at = make(Gauge, "finished_timestamp_seconds", "When the run ended; else 0")
        self.unposted = make(Gauge, "webhook_failed", "1 if the webhook has hits left to take")
        self.checks = make(Counter, "checks", "Hits that went to the verifier", "result")
        self.verifier_calls = make(Counter, "verifier_calls", "Calls that no stored answer spared")
        self.detected = make(Counter, "detected_frames", "Frames that the detector has looked at")
        self.decoded = make(
            Counter, "decoded_segments", "Segments and short videos decoded", "decoder"
        )
        self.planned = make(Gauge, "videos_planned", "Videos in the output when the job is done")
        self.remaining = make(Gauge, "videos_remaining", "Videos not yet finished")
        self.stage_seconds = make(
            Histogram, "stage_seconds", "Time of one call", "stage", buckets=_SECONDS
        )
        self.batch_size = make(
            Histogram, "batch_size", "Frames or sentences a call", "stage", buckets=_SIZES
        )
        self.queue_depth = make(
            Gauge,
            "queue_depth",
            "Videos and segments to decode, chunks to detect, hits to verify",
            "stage",
        )
        self.actors = make(Gauge, "actors", "Actors that are ready", "stage", "node")
        self.busy_seconds = make(
            Counter, "actor_busy_seconds", "Time spent working", "stage", "node"
        )
        self._retries = make(
            Counter, "retries", "Videos and segments that were tried again", "cause"
        )
        self.restarts = make(Counter, "actor_restarts", "Actors that were lost", "stage")
        self.index = make(Counter, "index_lookups", "Videos sought in the region index", "result")
        self.gpu_load = make(Gauge, "gpu_utilization_ratio", "GPU load", "node", "gpu")
        self.gpu_memory = make(Gauge, "gpu_memory_used_bytes", "GPU memory in use", "node", "gpu")
        self.engine = make(Gauge, "engine_info", "1 for each engine in use", "engine")
        for metric, values in (
            (self.videos, STATUSES),
            (self._retries, _CAUSES.values()),
            (self.restarts, ROLES),
            (self.decoded, (Decoder.NVDEC, Decoder.PYAV)),
            (self.checks, ("verified", "failed")),
            (self.index, ("hit", "miss")),
        ):
            for value in values:  # so that a rate exists before the first event
                metric.labels(value)

    def count_retry(self, kind: str) -> None:
        self._retries.labels(_CAUSES[kind]).inc()

    def count_video(self, row: Mapping[str, Any], tubes: int) -> None:
        self.videos.labels(row["status"]).inc()
        self.video_seconds.inc(row.get("duration_s") or 0)
        self.frames.inc(row.get("frames_sampled") or 0)
        self.tubes.inc(tubes)

    def set_hits(self, counts: HitCounts) -> None:
        self.hits.set(counts.found)
        self.new_hits.set(counts.new)

    def take(self, report: ActorReport, role: str, node: str) -> None:
        for stage, seconds in report.timings:
            self.stage_seconds.labels(stage).observe(seconds)
        self.busy_seconds.labels(role, node).inc(sum(seconds for _, seconds in report.timings))
        for stage, size in report.batches:
            self.batch_size.labels(stage).observe(size)
        self.detected.inc(report.detected_frames)
        for gpu, load, used_bytes in report.gpus:
            self.gpu_load.labels(node, gpu).set(load)
            self.gpu_memory.labels(node, gpu).set(used_bytes)
            self._cards[node] = list(dict.fromkeys([gpu, *self._cards.get(node, [])]))

    def set_actors(self, ready: Tally[tuple[str, str]]) -> None:
        for sample in next(iter(self.actors.collect())).samples:
            if (key := (sample.labels["stage"], sample.labels["node"])) not in ready:
                self.actors.remove(*key)
        for key, number in ready.items():
            self.actors.labels(*key).set(number)
        for node, cards in self._cards.items():
            while len(cards) > ready["model", node]:  # each model actor reports one card
                gpu = cards.pop()
                self.gpu_load.remove(node, gpu)
                self.gpu_memory.remove(node, gpu)

    def text(self) -> bytes:
        return generate_latest(self._registry)

    def served(self, host: str, port: int | None) -> AbstractContextManager[None]:
        return nullcontext() if port is None else serve(self._registry, host, port)
