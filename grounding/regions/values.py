"""What the detector saw. Later stages get nothing else, so any detector that fills this will do."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

# Parts of a box in which colours are counted, as (x1, y1, x2, y2) fractions of it.
ZONES = {
    "whole": (0.2, 0.15, 0.8, 0.85),
    "head": (0.35, 0.0, 0.65, 0.12),
    "torso": (0.3, 0.2, 0.7, 0.48),
    "legs": (0.3, 0.56, 0.7, 0.84),
}


@dataclass(frozen=True, slots=True)
class Regions:
    """N detected frames, K regions each.

    The detector may look at only some of the sampled frames. Each frame that it looks at stands
    for a stretch of time, and these stretches tile the video.
    """

    times_s: NDArray[np.float64]  # [N]
    covers_s: NDArray[np.float64]  # [N, 2], half-open
    cuts: NDArray[np.bool_]  # [N]; a new shot starts at this frame
    sampled_times_s: NDArray[np.float64]  # [N, S]: the sampled frames in each cover; NaN pads
    sampled_frames: NDArray[np.int64]  # [N, S]: their numbers
    boxes_xyxy: NDArray[np.float32]  # [N, K, 4], 0 to 1 of the upright picture
    embeddings: NDArray[np.float16]  # [N, K, D], unit length
    shift: NDArray[np.float32]  # [N, K]; a phrase's logit is (dot + shift) * scale
    scale: NDArray[np.float32]  # [N, K]
    kinds: NDArray[np.float32]  # [N, K, kinds]: the best logit among each kind's names
    colours: NDArray[np.float16]  # [N, K, zones, colours]: shares of the pixels
    frame_features: NDArray[np.float16]  # [N, D]
    aspects: NDArray[np.float32]  # [N]: the picture's width over its height

    def __len__(self) -> int:
        return len(self.times_s)

    def __getitem__(self, frames: slice | NDArray[np.int64]) -> "Regions":
        return Regions(*(getattr(self, field.name)[frames] for field in fields(self)))

    @staticmethod
    def join(parts: Sequence["Regions"]) -> "Regions":
        names = [field.name for field in fields(Regions)]
        return Regions(**{n: np.concatenate([getattr(part, n) for part in parts]) for n in names})

    @property
    def edges_s(self) -> NDArray[np.float64]:
        """[N + 1]: where each frame's cover starts, and where the last one ends."""
        return np.append(self.covers_s[:, 0], self.covers_s[-1, 1])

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
