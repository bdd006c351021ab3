"""Actors that stand in for every stage, and take no time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from grounding.engines.base import Arrays
from grounding.jobs.actors.decoding import DecodeActor
from grounding.jobs.actors.messages import ActorSettings, VideoResult
from grounding.jobs.actors.stages import Actor
from grounding.jobs.actors.worker import VideoWorker
from grounding.query.path import Batch
from grounding.video.values import CHUNK_FRAMES, FrameChunk, Seam, VideoFacts

CHUNKS = 50  # a video of five minutes
_STEP_S = 0.4
_OUTPUTS = {
    "boxes_xyxy": (20, 4),
    "embeddings": (20, 512),
    "shift": (20,),
    "scale": (20,),
    "kinds": (20, 7),
    "colours": (20, 4, 11),
    "frame_features": (512,),
    "frame_views": (768,),
    "region_views": (20, 768),
}


def _blank_chunks() -> Iterator[FrameChunk]:
    for times_s in _STEP_S * np.arange(CHUNKS * CHUNK_FRAMES).reshape(CHUNKS, -1):
        yield FrameChunk(
            pixels=np.zeros((CHUNK_FRAMES, 1, 1, 3), np.uint8),
            size_px=(1, 1),
            picture_of=np.arange(CHUNK_FRAMES),
            times_s=times_s,
            covers_s=times_s[:, None] + (0, _STEP_S),
            cuts=np.zeros(CHUNK_FRAMES, bool),
            sampled_times_s=times_s[:, None],
            sampled_frames=np.zeros((CHUNK_FRAMES, 1), np.int64),
            seam=Seam(times_s[0], None, times_s[0], 0),
        )


class InstantDecoder(DecodeActor):
    def _run(self, worker: VideoWorker) -> VideoResult:
        frames = CHUNKS * CHUNK_FRAMES
        facts = VideoFacts(frames * _STEP_S, 640, 360, frames, frames, None)
        return VideoResult(worker._answer(worker.extract(None, _blank_chunks()), lambda: facts))


class InstantStages(Actor):
    def __init__(self, settings: ActorSettings, *_: object) -> None:
        super().__init__(settings)
        self._blank = {n: np.ones((CHUNK_FRAMES, *s), np.float32) for n, s in _OUTPUTS.items()}

    def run(self, graph: str, *_: object) -> Arrays:
        is_views = graph == "views"
        return {n: v for n, v in self._blank.items() if n.endswith("_views") == is_views}

    def link(self, regions: object) -> tuple[None, None]:
        return None, None

    def label(self, window: None) -> None:
        pass

    def prepare(self, graph: None, batch: Batch, range_s: object) -> tuple[Batch, None]:
        return batch, None

    def ground(self, *_: object) -> None:
        pass

    def select(self, graph: None, batch: Batch, *_: object) -> list[list[Any]]:
        return [[] for _ in batch]
