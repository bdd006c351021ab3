"""What the model says of a window, and the tubes that are read from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, sigmoid


@dataclass(frozen=True, slots=True)
class Scores:
    """One sentence against one window: the localizers' outputs (eq. 11 and 14)."""

    clip_logits: Floats  # [N, P]
    clips: Floats  # [N, P, 2]: each candidate clip less its offsets, in frames
    region_logits: Floats  # [N, K]
    presence: Floats  # [N, K]: calibrated logits that the region shows what the sentence says
    logic: Floats | None = None  # [N, K], 0 to 1: what denials and counts multiply that by
    greedy: bool = False  # take each frame's best region, in place of Viterbi's path

    def probabilities(self, frames: NDArray[np.int64], regions: NDArray[np.int64]) -> Floats:
        """That each of those regions shows the sentence. A tube's score is the mean of these."""
        presence = sigmoid(self.presence[frames, regions].astype(np.float64))
        return presence if self.logic is None else presence * self.logic[frames, regions]


@dataclass(frozen=True, slots=True)
class Tube:
    """One occurrence, with a box on each of its S sampled frames."""

    score: float
    start_s: float
    end_s: float
    times_s: NDArray[np.float64]  # [S]
    frames: NDArray[np.int64]  # [S]
    boxes_xyxy: NDArray[np.float32]  # [S, 4], 0 to 1
    box_scores: NDArray[np.float32]  # [S]
    is_confirmed: bool = False  # a verdict has made it, and not the model
