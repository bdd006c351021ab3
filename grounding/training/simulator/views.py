"""A stand-in for SigLIP 2 on simulated shots, and the text encoder that goes with it.

A view knows what is in a box and its colour, through noise of its own. Like the real one, it does
not know how the things in it are related.
"""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from grounding.extractors.siglip.identity import LOGIT_SCALE
from grounding.geometry import Floats, area, intersection
from grounding.regions import Regions, Views, quantise
from grounding.stgrn.evidence.encoding import TextEncoders
from grounding.training.simulator.detector import DIMENSIONS, encode_text
from grounding.training.simulator.world import ASPECT, Shot

_FRAMES_A_VIEW = 3
# Cosines, set so that logits run from about -12 for an unrelated text to -4 for a fitting one.
_UNRELATED, _GAIN = 0.04, 0.08
_LASTING_NOISE, _NOISE = 0.1, 0.08  # of a thing, and of one view of it
# A text's share of the axis that gives every pair the unrelated cosine. Two short texts then have
# a cosine of about 0.88, as real ones do.
_SHARED = 0.94
_EVERYDAY = ("a person", "an animal", "a room", "a street")


def view_vectors(contents: Floats) -> NDArray[np.int8]:
    """From vectors of about unit length, in the space of the detector's stand-in."""
    meaning = _GAIN / np.sqrt(1 - _SHARED**2) * contents
    shared = np.full((*contents.shape[:-1], 1), _UNRELATED / _SHARED)
    rest = np.sqrt(1 - shared**2 - (meaning**2).sum(-1, keepdims=True))
    # The rest is spread over many axes, so that rounding to 8 bits keeps the small ones.
    return quantise(np.concatenate([meaning, shared, np.repeat(rest / 8, 64, -1)], -1))


def encode_view_text(texts: Sequence[str]) -> NDArray[np.float32]:
    vectors = np.zeros((len(texts), DIMENSIONS + 1 + 64), np.float32)
    vectors[:, :DIMENSIONS] = np.sqrt(1 - _SHARED**2) * encode_text([t.rstrip(".") for t in texts])
    vectors[:, DIMENSIONS] = _SHARED
    return vectors


ENCODERS = TextEncoders(encode_text, encode_view_text, LOGIT_SCALE, encode_view_text(_EVERYDAY))


def view(rng: Generator, shot: Shot, ticks: NDArray[np.int64], regions: Regions) -> Views:
    runs = np.array_split(np.arange(len(ticks)), max(len(ticks) // _FRAMES_A_VIEW, 1))
    frames = np.array([run[len(run) // 2] for run in runs])
    whole = np.broadcast_to([0, 0, 1, 1], (len(frames), 1, 4))
    boxes = np.concatenate([whole, regions.boxes_xyxy[frames]], 1) * [ASPECT, 1, ASPECT, 1]
    things = np.stack([shot.boxes(thing)[ticks[frames]] for thing in shot.things], 1)
    looks = encode_text([f"{thing.colours[0]} {thing.category}" for thing in shot.things])
    looks += rng.normal(0, _LASTING_NOISE, looks.shape)
    shares = intersection(boxes[:, :, None], things[:, None]) / (area(boxes)[..., None] + 1e-6)
    contents = np.sqrt(shares) @ looks + rng.normal(0, _NOISE, (*boxes.shape[:2], DIMENSIONS))
    vectors = view_vectors(contents / np.linalg.norm(contents, axis=-1, keepdims=True))
    return Views(
        times_s=regions.times_s[frames],
        covers_s=regions.edges_s[[(run[0], run[-1] + 1) for run in runs]],
        boxes_xyxy=regions.boxes_xyxy[frames],
        frames=vectors[:, 0],
        regions=vectors[:, 1:],
    )
