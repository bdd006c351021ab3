"""What the model says of a window, and the tubes that are read from it."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, sigmoid

ANSWER = "answer: "  # starts the text of the part that a verifier has named for a question
_CLEAREST_SHARE = 0.25  # of a tube's frames
_UNJUDGED_SPREAD = 1e-3  # just enough to keep such tubes in order among themselves


class PartScore(NamedTuple):
    """How well one part of a sentence was seen in a tube."""

    text: str
    score: float | None  # None where it could not be judged


class PartMap(NamedTuple):
    """The same for every region of a window."""

    text: str
    probabilities: Floats  # [N, K]; NaN where it cannot be judged
    is_asked: NDArray[np.bool_]  # [N, K]: false where another choice of an "or" fits better


@dataclass(frozen=True, slots=True)
class Scores:
    """One sentence against one window: the localizers' outputs (eq. 11 and 14)."""

    clip_logits: Floats  # [N, P]
    clips: Floats  # [N, P, 2]: each candidate clip less its offsets, in frames
    region_logits: Floats  # [N, K]
    presence: Floats  # [N, K]: calibrated logits that the region shows what the sentence says
    logic: Floats | None = None  # [N, K], 0 to 1: what denials and counts multiply that by
    greedy: bool = False  # take each frame's best region, in place of Viterbi's path
    parts: tuple[PartMap, ...] = ()

    def probabilities(self, frames: NDArray[np.int64], regions: NDArray[np.int64]) -> Floats:
        """That each of those regions shows the sentence."""
        presence = sigmoid(self.presence[frames, regions].astype(np.float64))
        return presence if self.logic is None else presence * self.logic[frames, regions]

    def tube_score(self, frames: NDArray[np.int64], regions: NDArray[np.int64]) -> float:
        """With a part that is not judged, a tube is no more than just likelier than not."""
        score = float(self.probabilities(*self.clearest(frames, regions)).mean())
        is_judged = all(part.score is not None for part in self.part_scores(frames, regions))
        return score if is_judged else min(score, 0.5 + _UNJUDGED_SPREAD * score)

    def part_scores(
        self, frames: NDArray[np.int64], regions: NDArray[np.int64]
    ) -> tuple[PartScore, ...]:
        """The mean of each part that was asked of most of the clearest of those regions."""
        scores, (frames, regions) = [], self.clearest(frames, regions)
        for text, probabilities, is_asked in self.parts:
            if (asked := is_asked[frames, regions]).mean() >= 0.5:
                values = probabilities[frames, regions][asked].astype(np.float64)
                is_judged = np.isnan(values).mean() < 0.5
                scores.append(PartScore(text, float(np.nanmean(values)) if is_judged else None))
        return tuple(scores)

    def clearest(
        self, frames: NDArray[np.int64], regions: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """A tube is scored by these, since a thing need not be plain to see all of the time."""
        order = np.argsort(-self.probabilities(frames, regions), kind="stable")
        best = order[: math.ceil(_CLEAREST_SHARE * len(order))]
        return frames[best], regions[best]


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
    parts: tuple[PartScore, ...] = ()
    verified: float | None = None  # a verifier's own probability
    note: str | None = None  # why a verifier that was asked gave none
