"""One sentence's tubes over a whole video, joined from those of its overlapping windows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from grounding.geometry import iou
from grounding.stgrn.tubes.values import Tube

LONGEST_SPAN_S = 600.0
_MOST_IN_A_WINDOW = 64
SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True, slots=True)
class TubeLimits:
    """How many tubes a sentence gets in a video. The best is always kept, found or not."""

    top_k: int | None = 1  # None for all that are found
    threshold: float = 0.5
    only_found: bool = False  # no tube under the threshold is of use, not even to be joined

    def per_window(self, *, is_only: bool) -> int:
        """Among several windows, more than `top_k`: a lesser tube may continue an earlier best."""
        return min((self.top_k or _MOST_IN_A_WINDOW) + (0 if is_only else 3), _MOST_IN_A_WINDOW)

    @property
    def hopeless_below(self) -> float:
        """A sentence that cannot reach this score in a window is not searched for there."""
        return self.threshold if self.only_found else self.threshold / 25

    @property
    def least_score(self) -> float:
        if self.only_found:
            return self.threshold
        return 0.0 if self.top_k else self.threshold / 2

    def best(self, tubes: list[Tube]) -> list[Tube]:
        ranked = sorted(tubes, key=lambda tube: (-tube.score, tube.start_s))
        if self.top_k:
            return ranked[: self.top_k]
        return ranked[:1] + [tube for tube in ranked[1:] if tube.score >= self.threshold]


class Joiner:
    def __init__(self, limits: TubeLimits) -> None:
        self._limits = limits
        self._open: list[Tube] = []
        self._closed: list[Tube] = []

    def add(self, tubes: list[Tube], next_start_s: float) -> None:
        """Take a window's tubes, best first."""
        earlier, fresh = self._open, []
        for tube in tubes:
            partner = next((old for old in earlier if _same_object(old, tube)), None)
            if partner is None:
                fresh.append(tube)
                continue
            earlier = [old for old in earlier if old is not partner]
            earlier += self._merge(partner, tube)
        self._open = [tube for tube in earlier + fresh if tube.end_s > next_start_s]
        self._closed = self._limits.best(
            self._closed + [t for t in earlier + fresh if t.end_s <= next_start_s]
        )

    def finish(self) -> list[Tube]:
        """Best first."""
        return self._limits.best(self._closed + self._open)

    def _merge(self, first: Tube, second: Tube) -> list[Tube]:
        first, second = sorted((first, second), key=lambda tube: tube.start_s)
        later = second.frames > first.frames[-1]
        per_frame: dict[str, Any] = {
            name: np.concatenate([getattr(first, name), getattr(second, name)[later]])
            for name in _PER_FRAME
        }
        whole = replace(
            first,
            score=max(first.score, second.score),
            parts=max(first, second, key=lambda tube: tube.score).parts,
            end_s=max(first.end_s, second.end_s),
            **per_frame,
        )
        limit_s = whole.start_s + LONGEST_SPAN_S
        cut = int(np.searchsorted(whole.times_s, limit_s))
        if cut in (0, len(whole.times_s)):
            return [whole]
        head, tail = part_of(whole, slice(cut)), part_of(whole, slice(cut, None))
        self._closed.append(replace(head, end_s=limit_s))
        return [replace(tail, start_s=limit_s)]


_PER_FRAME = ("times_s", "frames", "boxes_xyxy", "box_scores")


def part_of(tube: Tube, frames: slice) -> Tube:
    return replace(tube, **{name: getattr(tube, name)[frames] for name in _PER_FRAME})


def tube_iou(a: Tube, b: Tube) -> float:
    shared, in_a, in_b = np.intersect1d(a.frames, b.frames, return_indices=True)
    total = iou(a.boxes_xyxy[in_a], b.boxes_xyxy[in_b]).sum()
    return float(np.nan_to_num(total) / (len(a.frames) + len(b.frames) - len(shared)))


def is_same_hit(a: Tube, b: Tube) -> bool:
    """Two hits of a question become one if a verifier names the same answer for both."""
    return tube_iou(a, b) > SAME_OBJECT_IOU


def _same_object(a: Tube, b: Tube) -> bool:
    _, in_a, in_b = np.intersect1d(a.frames, b.frames, assume_unique=True, return_indices=True)
    return len(in_a) > 0 and iou(a.boxes_xyxy[in_a], b.boxes_xyxy[in_b]).mean() > SAME_OBJECT_IOU
