"""The detect stage, for any detector on any engine."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Engine
from grounding.extractors.carrying import carried_boxes
from grounding.extractors.logits import with_gain_and_bias
from grounding.extractors.tiles import REGION_OUTPUTS, merge_tiles
from grounding.regions import EMBEDDING_LEVELS, VECTORS, Regions, quantise, unit_vectors
from grounding.video.values import FrameChunk

_OUTPUTS = (*REGION_OUTPUTS, "frame_features")
_STEPS = {"kinds": 1 / 32, "colours": 1 / 128}  # to which these are rounded


def detector_inputs(chunk: FrameChunk) -> dict[str, NDArray[np.generic]]:
    sizes_px = np.tile(np.array(chunk.size_px, np.float32), (len(chunk.pixels), 1))
    return {"frames": chunk.pixels, "sizes_px": sizes_px}


def detect(engine: Engine, chunk: FrameChunk) -> Regions:
    found = engine.run(detector_inputs(chunk), _OUTPUTS)
    if chunk.tiles is not None:
        tiles = replace(chunk, pixels=chunk.tiles.reshape(-1, *chunk.pixels.shape[1:]))
        found = merge_tiles(found, engine.run(detector_inputs(tiles), _OUTPUTS))
    found = with_gain_and_bias({n: rows[chunk.picture_of] for n, rows in _rounded(found).items()})
    for carried in chunk.carried:
        found["boxes_xyxy"][carried.frame] = carried_boxes(found["boxes_xyxy"], carried)
    return Regions(
        times_s=chunk.times_s,
        covers_s=chunk.covers_s,
        cuts=chunk.cuts,
        sampled_times_s=chunk.sampled_times_s,
        sampled_frames=chunk.sampled_frames,
        boxes_xyxy=found["boxes_xyxy"],
        embeddings=found["embeddings"].astype(np.float16),
        logit_gain=found["logit_gain"],
        logit_bias=found["logit_bias"],
        kinds=found["kinds"],
        colours=found["colours"].astype(np.float16),
        frame_features=found["frame_features"].astype(np.float16),
        aspects=np.full(len(chunk.times_s), chunk.size_px[0] / chunk.size_px[1], np.float32),
    )


def _rounded(found: Arrays) -> Arrays:
    """So that the index is small, and a job gives the same answers without one."""
    numbers = {name: np.rint(found[name] / step) * step for name, step in _STEPS.items()}
    vectors = {name: unit_vectors(quantise(found[name], EMBEDDING_LEVELS)) for name in VECTORS}
    return found | numbers | vectors
