"""The gate on a bundle: its graphs and its tubes must agree with PyTorch FP32."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from grounding.bundles.manifest import GraphName
from grounding.bundles.reference import max_error
from grounding.detectors.owlvit.detection import detect
from grounding.engines.base import Arrays, Engine, ShapeRange
from grounding.errors import InputError, VideoError
from grounding.evidence.encoding import TextEncoder, encode_sentences
from grounding.export.shapes import Size, seeded_inputs
from grounding.geometry import iou
from grounding.graph.windows import WHOLE_VIDEO
from grounding.io.storage import Location
from grounding.language.parsing import parse
from grounding.model.config import ModelConfig
from grounding.model.grounder import Trained
from grounding.search.video import in_process, search_video
from grounding.tubes.joining import TubeLimits
from grounding.tubes.values import Tube
from grounding.video.reader import VideoReader
from grounding.video.sampling import CHUNK_FRAMES, Sampler
from grounding.video.values import FrameChunk, Sampling

SENTENCES = (
    "a person",
    "a man in a suit",
    "a woman",
    "a child",
    "a car",
    "a bicycle",
    "an animal",
    "a person in black",
    "who is riding the bicycle?",
    "what is the person holding?",
    "what is next to the person?",
)
_CLEAR_SCORE = 0.4  # the best tube of something absent is arbitrary, and any noise changes it

Excerpt = list[FrameChunk]


@dataclass(frozen=True, slots=True)
class Engines:
    """One of the two things compared."""

    engines: Mapping[GraphName, Engine]
    encode: TextEncoder


def read_excerpts(videos: Sequence[Location], sampling: Sampling, frames: int) -> list[Excerpt]:
    """About `frames` frames in all, from the starts of videos spread through the list."""
    count = min(len(videos), -(-frames // CHUNK_FRAMES))
    clips = []
    for video in (videos[index * len(videos) // count] for index in range(count)):
        clip: Excerpt = []
        try:
            with video.open() as file, VideoReader(file) as reader:
                for chunk in Sampler(reader, sampling):
                    clip.append(chunk)
                    if len(clip) * CHUNK_FRAMES * count >= frames:
                        break
        except (VideoError, OSError) as error:
            raise InputError(f"cannot use {video} to check the bundle: {error}.") from error
        clips.append(clip)
    return clips


def check_inputs(ranges: Mapping[str, ShapeRange], size: Size, pictures: FrameChunk) -> Arrays:
    """Seeded inputs, with real pictures for the detector: noise would say little of its errors."""
    inputs = seeded_inputs(ranges, size)
    if "frames" in inputs:
        batch, height, width, _ = inputs["frames"].shape
        chosen = np.linspace(0, len(pictures.pixels) - 1, batch + 2).astype(int)[1:-1]
        inputs["frames"] = np.stack(
            [
                np.asarray(Image.fromarray(pictures.pixels[i]).resize((width, height)))
                for i in chosen
            ]
        )
    return inputs


def compare_graph(
    exported: Engine, reference: Engine, inputs: Arrays
) -> tuple[float, float, Arrays]:
    """The largest error, the speed-up, and the reference's outputs."""
    started = time.perf_counter()
    expected = reference.run(inputs)
    between = time.perf_counter()
    got = exported.run(inputs)
    return max_error(got, expected), (between - started) / (time.perf_counter() - between), expected


def compare_tubes(
    exported: Engines,
    reference: Engines,
    config: ModelConfig,
    clips: Sequence[Excerpt],
    sentences: Sequence[str],
) -> list[float]:
    """The IoU of the best tubes, for each clip and each sentence that the reference finds there."""
    expected, got = (_best_tubes(side, config, clips, sentences) for side in (reference, exported))
    least = min(_CLEAR_SCORE, max(tube.score for tube in expected))
    return [tube_iou(a, b) for a, b in zip(expected, got, strict=True) if a.score >= least]


def tube_iou(a: Tube, b: Tube) -> float:
    shared, in_a, in_b = np.intersect1d(a.frames, b.frames, return_indices=True)
    total = iou(a.boxes_xyxy[in_a], b.boxes_xyxy[in_b]).sum()
    return float(np.nan_to_num(total) / (len(a.frames) + len(b.frames) - len(shared)))


def _best_tubes(
    side: Engines, config: ModelConfig, clips: Sequence[Excerpt], sentences: Sequence[str]
) -> list[Tube]:
    encoded, limits = (
        encode_sentences([parse(sentence) for sentence in sentences], side.encode),
        TubeLimits(),
    )
    search = in_process(
        Trained(config, side.engines["relations"], side.engines["stgrn"]), encoded, limits
    )
    tubes = []
    for clip in clips:
        regions = (detect(side.engines["detector"], chunk) for chunk in clip)
        found = search_video(
            regions, dict.fromkeys(range(len(encoded)), WHOLE_VIDEO), search, limits
        )
        tubes += [ranked[0] for ranked in found.values()]
    return tubes
