"""What the models saw, in a form that is the same for any model. Later stages get no pixel.

A text's logit is a linear function of its product with an embedding. Each model's folder in
`extractors` says what the gain and the bias of that function are.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats

# Parts of a box in which colours are counted, as (x1, y1, x2, y2) fractions of it.
ZONES = {
    "whole": (0.2, 0.15, 0.8, 0.85),
    "head": (0.35, 0.0, 0.65, 0.12),
    "torso": (0.3, 0.2, 0.7, 0.48),
    "legs": (0.3, 0.56, 0.7, 0.84),
}

# On each side of 0. Rounding the detector's embeddings to these moves them less than INT8 does.
EMBEDDING_LEVELS = 20
VECTORS = ("embeddings", "frame_features")  # the fields of `Regions` that are rounded so


class LogitScale(NamedTuple):
    """Of a model whose gain and bias are the same for every embedding."""

    gain: float
    bias: float

    def logits(self, products: Floats) -> Floats:
        return self.gain * products + self.bias


@dataclass(frozen=True, slots=True)
class Views:
    """The view model's embeddings of V of the detected frames, and of the K regions in each.

    Each view stands for a stretch of one shot, and these stretches tile the video.
    """

    times_s: NDArray[np.float64]  # [V]
    covers_s: NDArray[np.float64]  # [V, 2], half-open
    boxes_xyxy: NDArray[np.float32]  # [V, K, 4], as in `Regions`
    frames: NDArray[np.int8]  # [V, D]; only a vector's direction counts
    regions: NDArray[np.int8]  # [V, K, D]

    def __bool__(self) -> bool:
        return len(self.times_s) > 0

    def __getitem__(self, rows: NDArray[Any]) -> "Views":
        return Views(**{name: values[rows] for name, values in arrays_of(self).items()})

    def during(self, start_s: float, end_s: float) -> "Views":
        return self[(self.covers_s[:, 1] > start_s) & (self.covers_s[:, 0] < end_s)]

    @staticmethod
    def join(parts: Sequence["Views"]) -> "Views":
        """A view that neighbouring parts share is kept once."""
        views = Views(**_concatenated(parts))
        return views[np.unique(views.times_s, return_index=True)[1]]


@dataclass(frozen=True, slots=True)
class Regions:
    """N detected frames, K regions each.

    The detector may look at only some of the sampled frames. Each frame that it looks at stands
    for a stretch of time, and these stretches tile the video, but for gaps in the recording. A
    new shot starts after each of those.
    """

    times_s: NDArray[np.float64]  # [N]
    covers_s: NDArray[np.float64]  # [N, 2], half-open
    cuts: NDArray[np.bool_]  # [N]; a new shot starts at this frame
    sampled_times_s: NDArray[np.float64]  # [N, S]: the sampled frames in each cover; NaN pads
    sampled_frames: NDArray[np.int64]  # [N, S]: their numbers
    boxes_xyxy: NDArray[np.float32]  # [N, K, 4], 0 to 1 of the upright picture
    embeddings: NDArray[np.float16]  # [N, K, D], unit length
    logit_gain: NDArray[np.float32]  # [N, K]
    logit_bias: NDArray[np.float32]  # [N, K]
    kinds: NDArray[np.float32]  # [N, K, kinds]: the best logit among each kind's names
    colours: NDArray[np.float16]  # [N, K, zones, colours]: shares of the pixels
    frame_features: NDArray[np.float16]  # [N, D]
    aspects: NDArray[np.float32]  # [N]: the picture's width over its height
    views: Views | None = None  # None until the view model has run, and for imported regions

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, frames: slice | NDArray[np.int64]) -> "Regions":
        part = Regions(**{n: values[frames] for n, values in arrays_of(self).items()}, views=None)
        if self.views is None or not len(part):
            return part
        return replace(part, views=self.views.during(part.covers_s[0, 0], part.covers_s[-1, 1]))

    @staticmethod
    def join(parts: Sequence["Regions"]) -> "Regions":
        views = [part.views for part in parts if part.views]
        return Regions(**_concatenated(parts), views=Views.join(views) if views else None)

    @property
    def shape(self) -> tuple[int, int]:
        """(N, K)."""
        frames, count = self.logit_gain.shape
        return frames, count

    def logits(self, texts: Floats) -> Floats:
        """[N, K, T]: how well each region matches each of the detector's [T, D] text embeddings."""
        products = self.embeddings.astype(np.float32) @ texts.T
        return products * self.logit_gain[..., None] + self.logit_bias[..., None]

    @property
    def edges_s(self) -> NDArray[np.float64]:
        """[N + 1]: where each frame's cover starts, and where the last one ends."""
        return np.append(self.covers_s[:, 0], self.covers_s[-1, 1])

    @property
    def after_gap(self) -> NDArray[np.bool_]:
        """[N]: nothing was recorded between the frame before and this one."""
        return self.cuts & np.append(False, self.covers_s[1:, 0] > self.covers_s[:-1, 1] + 1e-6)

    @property
    def square_boxes(self) -> NDArray[np.float32]:
        """The boxes with both axes in picture heights, so that distances compare."""
        stretch = np.ones((len(self), 1, 4), np.float32)
        stretch[:, 0, ::2] = self.aspects[:, None]
        return self.boxes_xyxy * stretch

    @property
    def objectness(self) -> NDArray[np.float32]:
        """[N, K]: the logit of being any known thing."""
        return np.asarray(self.kinds.max(-1))


def arrays_of(value: Regions | Views) -> dict[str, NDArray[Any]]:
    return {f.name: getattr(value, f.name) for f in fields(value) if f.name != "views"}


def quantise(vectors: NDArray[Any], levels: int = 127) -> NDArray[np.int8]:
    """Only each vector's direction is kept. A zero vector has none, and stays zero."""
    wide = vectors.astype(np.float32)
    largest = np.abs(wide).max(-1, keepdims=True)
    return np.rint(levels * wide / np.where(largest, largest, 1)).astype(np.int8)


def unit_vectors(quantised: NDArray[np.int8]) -> NDArray[np.float16]:
    wide = quantised.astype(np.float32)
    lengths = np.sqrt(np.square(wide).sum(-1, keepdims=True))
    return np.asarray(wide / np.maximum(lengths, 1), np.float16)


def _concatenated(parts: Sequence[Regions | Views]) -> dict[str, NDArray[Any]]:
    return {n: np.concatenate([getattr(part, n) for part in parts]) for n in arrays_of(parts[0])}
