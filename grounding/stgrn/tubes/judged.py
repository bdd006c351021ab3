"""Verdicts on one sentence in one video. They stand, whatever the model says."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, interpolate, iou
from grounding.stgrn.tubes.joining import SAME_OBJECT_IOU, TubeLimits, part_of
from grounding.stgrn.tubes.values import Tube

ROUNDING_S = 1e-3  # labels give times to the millisecond
_SHORTEST_REST_S = 1.0  # set by hand: what a verdict leaves of a hit is no hit if it is shorter


@dataclass(frozen=True, slots=True)
class Extent:
    """A stretch of time: the whole picture, or one object in it."""

    start_s: float
    end_s: float
    keys: Floats  # [keys, 5]: time_s and a box from 0 to 1; none for the whole picture

    def during(self, times_s: Floats) -> NDArray[np.bool_]:
        return (times_s >= self.start_s - ROUNDING_S) & (times_s < self.end_s - ROUNDING_S)

    def boxes_at(self, times_s: Floats) -> Floats:
        return interpolate(times_s, self.keys[:, 0], self.keys[:, 1:])

    def holds(self, times_s: Floats, boxes_xyxy: Floats) -> NDArray[np.bool_]:
        """[N, K], of K boxes at each of N times."""
        held = np.repeat(self.during(times_s)[:, None], boxes_xyxy.shape[1], 1)
        if len(self.keys) and held.any():
            held &= iou(boxes_xyxy, self.boxes_at(times_s)[:, None]) > SAME_OBJECT_IOU
        return held

    def is_on(self, times_s: Floats, boxes_xyxy: Floats) -> bool:
        """Are these [N, 4] boxes of its object? One that only crosses it is not."""
        if not len(self.keys):
            return True
        return bool(iou(boxes_xyxy, self.boxes_at(times_s)).mean() > SAME_OBJECT_IOU)


@dataclass(frozen=True, slots=True)
class RightHit:
    tube: Tube
    watched_s: tuple[float, float]  # within this, the hit is no longer than its span


@dataclass(frozen=True, slots=True)
class JudgedHits:
    right: tuple[RightHit, ...] = ()
    wrong: tuple[Extent, ...] = ()

    def refine(
        self, tubes: list[Tube], range_s: tuple[float, float], limits: TubeLimits
    ) -> list[Tube]:
        """The answer to a query of that range, best first, from the model's tubes."""
        asked = Extent(*range_s, np.zeros((0, 5)))
        right = [
            part
            for hit in self.right
            for part in _cut_to(hit.tube, asked.during(hit.tube.times_s), range_s)
        ]
        return limits.best(right + [part for tube in tubes for part in self.rest_of(tube)])

    def rest_of(self, tube: Tube) -> list[Tube]:
        """The parts of a model's tube that no verdict speaks of."""
        parts = [tube]
        for hit in self.right:
            confirmed = hit.tube
            if confirmed.start_s < tube.end_s and tube.start_s < confirmed.end_s:
                keys = np.column_stack([confirmed.times_s, confirmed.boxes_xyxy])
                if _repeats(tube, Extent(confirmed.start_s, confirmed.end_s, keys)):
                    parts = _without(parts, Extent(*hit.watched_s, keys))
        for extent in self.wrong:
            if _repeats(tube, extent):
                parts = _without(parts, extent)
            elif _is_left_over(tube, extent):
                return []
        return parts


def _repeats(tube: Tube, extent: Extent) -> bool:
    shared = extent.during(tube.times_s)
    return bool(shared.any()) and extent.is_on(tube.times_s[shared], tube.boxes_xyxy[shared])


def _is_left_over(tube: Tube, extent: Extent) -> bool:
    """A moment of a wrong hit's own object, just before or after it."""
    gap_s = min(abs(tube.start_s - extent.end_s), abs(tube.end_s - extent.start_s))
    is_brief = len(tube.times_s) > 0 and tube.end_s - tube.start_s < _SHORTEST_REST_S
    is_next = len(extent.keys) > 0 and gap_s <= ROUNDING_S
    return is_brief and is_next and extent.is_on(tube.times_s, tube.boxes_xyxy)


def _without(tubes: list[Tube], extent: Extent) -> list[Tube]:
    kept = []
    for tube in tubes:
        if not (inside := extent.during(tube.times_s)).any():
            kept.append(tube)
            continue
        is_before = tube.times_s < extent.start_s
        before = _cut_to(tube, ~inside & is_before, (0.0, extent.start_s))
        after = _cut_to(tube, ~inside & ~is_before, (extent.end_s, np.inf))
        kept += [part for part in before + after if part.end_s - part.start_s >= _SHORTEST_REST_S]
    return kept


def _cut_to(tube: Tube, kept: NDArray[np.bool_], range_s: tuple[float, float]) -> list[Tube]:
    """The tube cut to that range, whose frames are `kept`; or nothing, if none is."""
    if not len(frames := np.flatnonzero(kept)):
        return []
    part = part_of(tube, slice(frames[0], frames[-1] + 1))
    return [replace(part, start_s=max(tube.start_s, range_s[0]), end_s=min(tube.end_s, range_s[1]))]
