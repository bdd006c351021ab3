"""The gate on a bundle: its graphs and its tubes must agree with PyTorch FP32."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from grounding.bundles.manifest import Bundle, GraphName
from grounding.bundles.reference import max_error, relative_errors
from grounding.bundles.shapes import ModelSizes, Size, seeded_inputs
from grounding.bundles.texts import text_encoders
from grounding.engines.base import Arrays, Engine, ShapeRange
from grounding.errors import InputError, VideoError
from grounding.extractors.extraction import extract_in_process
from grounding.extractors.siglip.embedding import Viewer
from grounding.io.storage import Location
from grounding.language.reading import read_sentence
from grounding.query.path import answer_in_process
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.stgrn.grounder import Grounder, StgrnEngines
from grounding.stgrn.tubes.joining import TubeLimits, tube_iou
from grounding.stgrn.tubes.values import Tube
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler
from grounding.video.values import CHUNK_FRAMES, FrameChunk, Sampling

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


def check_inputs(
    ranges: Mapping[str, ShapeRange], size: Size, pictures: FrameChunk, sizes: ModelSizes
) -> Arrays:
    """Seeded inputs, with real pictures: noise would say little of the errors on those."""
    inputs = seeded_inputs(ranges, size, sizes)
    for name in inputs.keys() & {"frames", "pictures"}:
        batch, height, width, _ = inputs[name].shape
        chosen = np.linspace(0, len(pictures.pixels) - 1, batch + 2).astype(int)[1:-1]
        inputs[name] = np.stack(
            [
                np.asarray(Image.fromarray(pictures.pixels[i]).resize((width, height)))
                for i in chosen
            ]
        )
    return inputs


@dataclass(frozen=True, slots=True)
class Comparison:
    inputs: Arrays
    expected: Arrays
    max_error: float
    relative_errors: dict[str, float]
    speed_up: float


def compare_graph(exported: Engine, reference: Engine, inputs: Arrays) -> Comparison:
    started = time.perf_counter()
    expected = reference.run(inputs)
    between = time.perf_counter()
    got = exported.run(inputs)
    speed_up = (between - started) / (time.perf_counter() - between)
    return Comparison(
        inputs, expected, max_error(got, expected), relative_errors(got, expected), speed_up
    )


def compare_despite_ties(
    exported: Engine, reference: Engine, inputs: Arrays, limit: float
) -> Comparison:
    """For a detector that picks its own candidates, where rounding may tip a near tie.

    A tie belongs to one picture, but a wrong graph also differs on its mirror image.
    """
    if (first := compare_graph(exported, reference, inputs)).max_error <= limit:
        return first
    mirrored = {**inputs, "frames": inputs["frames"][:, :, ::-1].copy()}
    return compare_graph(exported, reference, mirrored)


def compare_tubes(expected: Sequence[Tube], got: Sequence[Tube]) -> list[float]:
    """The IoU of the best tubes, for each clip and each sentence that the reference finds there."""
    least = min(_CLEAR_SCORE, max(tube.score for tube in expected))
    return [tube_iou(a, b) for a, b in zip(expected, got, strict=True) if a.score >= least]


@dataclass(frozen=True, slots=True)
class Seen:
    """What the pretrained graphs make of the sentences, and of each clip."""

    sentences: list[EncodedSentence]
    clips: list[list[Regions]]


def see(
    bundle: Bundle,
    engines: Mapping[GraphName, Engine],
    clips: Sequence[Excerpt],
    sampling: Sampling,
    sentences: Sequence[str],
) -> Seen:
    encoders = text_encoders(bundle, engines)
    viewer = Viewer(engines["views"], bundle.manifest.view_px)
    return Seen(
        encode_sentences([read_sentence(sentence) for sentence in sentences], encoders),
        [list(extract_in_process(c, sampling, engines["detector"], viewer)) for c in clips],
    )


def best_tubes(bundle: Bundle, engines: Mapping[GraphName, Engine], seen: Seen) -> list[Tube]:
    """For each clip and each sentence."""
    grounder = Grounder(StgrnEngines(bundle.manifest.model, engines["relations"], engines["stgrn"]))
    found = (answer_in_process(clip, seen.sentences, grounder, TubeLimits()) for clip in seen.clips)
    return [ranked[0] for of_clip in found for ranked in of_clip]
