"""How many chunks a second a job can move when every stage is an instant stand-in.

    python -m benchmarks.coordinator

The driver, the actors, the calls between them, the windows and the writer are real. Frames have
no pixels, and a chunk's regions are as large as the detector's.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from grounding.cli.displays import step_display
from grounding.graph.windows import TimeRange
from grounding.pipeline import pools
from grounding.pipeline.actors import Actor
from grounding.pipeline.decoding import DecodeActor
from grounding.pipeline.launch import launch
from grounding.pipeline.messages import ActorSettings, StageActors, VideoResult
from grounding.pipeline.progress import Progress
from grounding.planning.plan import Planner, Task
from grounding.planning.spec import make_spec
from grounding.regions.values import Regions
from grounding.video.sampling import CHUNK_FRAMES
from grounding.video.values import VideoFacts

_VIDEOS, _CHUNKS = 60, 50  # a video of five minutes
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
        frames = _CHUNKS * CHUNK_FRAMES
        facts = VideoFacts(frames * _STEP_S, 640, 360, frames, frames, None)
        chunks: Iterator[Regions] = self._detected(stages, range(_CHUNKS))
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


def _chunks_a_second(folder: Path, output: Path) -> float:
    done_at: dict[int, float] = {}

    def note(progress: Progress) -> None:
        if done := sum(progress.by_status.values()):
            done_at.setdefault(done, time.perf_counter())

    spec = make_spec(None, sources=str(folder), output=str(output), sentences="a dog")
    stand_ins = dict.fromkeys(pools.ACTORS, InstantStages) | {"decode": InstantDecoder}
    with patch.dict(pools.ACTORS, stand_ins):
        summary = launch(spec, Planner(spec), step_display, lambda: nullcontext(note))
    assert summary.ok == _VIDEOS, summary
    first, last = min(done_at), max(done_at)
    return (last - first) * _CHUNKS / (done_at[last] - done_at[first])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "videos")).mkdir()
        for number in range(_VIDEOS):
            (folder / f"{number}.mp4").write_bytes(os.urandom(16))
        rates = [_chunks_a_second(folder, Path(scratch, str(n))) for n in range(3)]
    print(f"{statistics.median(rates):.0f} chunks a second; each round: {np.round(rates)}")


if __name__ == "__main__":
    main()
