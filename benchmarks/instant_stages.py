"""Actors that stand in for every stage, and take no time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from grounding.graph.windows import TimeRange
from grounding.pipeline.actors import Actor
from grounding.pipeline.decoding import DecodeActor
from grounding.pipeline.messages import ActorSettings, StageActors, VideoResult
from grounding.planning.plan import Task
from grounding.regions.values import Regions
from grounding.video.sampling import CHUNK_FRAMES
from grounding.video.values import VideoFacts

CHUNKS = 50  # a video of five minutes
_STEP_S = 0.4


def _blank_regions() -> Regions:
    def zeros(*shape: int, kind: type = np.float32) -> Any:
        return np.zeros((CHUNK_FRAMES, *shape), kind)

    times_s = _STEP_S * np.arange(CHUNK_FRAMES)
    return Regions(
        times_s=times_s,
        covers_s=times_s[:, None] + (0, _STEP_S),
        cuts=zeros(kind=bool),
        sampled_times_s=times_s[:, None],
        sampled_frames=zeros(1, kind=np.int64),
        boxes_xyxy=zeros(20, 4),
        embeddings=zeros(20, 512, kind=np.float16),
        shift=zeros(20),
        scale=zeros(20),
        kinds=zeros(20, 7),
        colours=zeros(20, 4, 11, kind=np.float16),
        frame_features=zeros(512, kind=np.float16),
        aspects=zeros(),
    )


class InstantDecoder(DecodeActor):
    def _process(self, task: Task, stages: StageActors) -> VideoResult:
        frames = CHUNKS * CHUNK_FRAMES
        facts = VideoFacts(frames * _STEP_S, 640, 360, frames, frames, None)
        chunks: Iterator[Regions] = self._detected(stages, range(CHUNKS))
        return self._finish(task, stages, "", chunks, lambda: facts)


class InstantStages(Actor):
    def __init__(self, settings: ActorSettings, *_: object) -> None:
        super().__init__(settings)
        self._blank = _blank_regions()

    def set_sentences(self, encoded: object) -> None:
        pass

    def detect(self, chunk: int) -> Regions:
        blank, start_s = self._blank, chunk * CHUNK_FRAMES * _STEP_S
        return replace(blank, times_s=blank.times_s + start_s, covers_s=blank.covers_s + start_s)

    def link(self, regions: Regions) -> None:
        pass

    def ground(self, graph: None, queries: list[int]) -> list[int]:
        return queries

    def select(self, graph: None, scores: list[int], range_s: TimeRange) -> list[list[Any]]:
        return [[] for _ in scores]
