"""The path of one video's frames through the two models, whoever runs them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from grounding.engines.base import Engine
from grounding.extractors.detection import detect
from grounding.extractors.siglip.embedding import Viewer, embed
from grounding.extractors.siglip.pictures import ViewBatch, view_batch
from grounding.regions import Regions, Views
from grounding.video.values import FrameChunk, Sampling

# A stage gives a result for each input, in order. It may read ahead, to keep an actor busy.
DetectStage = Callable[[Iterable[FrameChunk]], Iterable[Regions]]
EmbedStage = Callable[[Iterable[ViewBatch]], Iterable[Views]]
Item = TypeVar("Item")
Result = TypeVar("Result")


def extract(
    chunks: Iterable[FrameChunk],
    sampling: Sampling,
    detect_stage: DetectStage,
    embed_stage: EmbedStage,
    view_px: int,
) -> Iterator[Regions]:
    detected = _with_results(chunks, detect_stage)
    for (_, regions), views in _with_results(
        detected, lambda pairs: embed_stage(view_batch(*pair, sampling, view_px) for pair in pairs)
    ):
        yield replace(regions, views=views)


def extract_in_process(
    chunks: Iterable[FrameChunk],
    sampling: Sampling,
    detector: Engine,
    viewer: Viewer,
    stored: DetectStage | None = None,
) -> Iterator[Regions]:
    """`stored` gives the regions in place of the detector."""
    detect_stage = stored or partial(map, partial(detect, detector))
    embed_stage = partial(map, partial(embed, viewer.engine))
    return extract(chunks, sampling, detect_stage, embed_stage, viewer.side_px)


def _with_results(
    items: Iterable[Item], stage: Callable[[Iterable[Item]], Iterable[Result]]
) -> Iterator[tuple[Item, Result]]:
    """`itertools.tee` would hold dozens of chunks of frames where this holds two."""
    waiting: deque[Item] = deque()

    def noted() -> Iterator[Item]:
        for item in items:
            waiting.append(item)
            yield item

    for result in stage(noted()):
        yield waiting.popleft(), result
