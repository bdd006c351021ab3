"""Overlapping windows cut from a stream of regions, so that memory does not grow with the video."""

from dataclasses import dataclass

import numpy as np

from grounding.regions.values import Regions

WINDOW_FRAMES = 200
OVERLAP_FRAMES = 40

TimeRange = tuple[float, float]
WHOLE_VIDEO: TimeRange = (0.0, float("inf"))


@dataclass(frozen=True, slots=True)
class Window:
    regions: Regions
    range_s: TimeRange
    next_start_s: float  # where the next window starts; infinite for the last


class WindowCutter:
    """Windows of the frames that stand for some sampled frame within `range_s`."""

    def __init__(
        self, range_s: TimeRange, *, frames: int = WINDOW_FRAMES, overlap: int = OVERLAP_FRAMES
    ) -> None:
        self._range_s, self._frames, self._step = range_s, frames, frames - overlap
        self._held: list[Regions] = []

    def feed(self, regions: Regions) -> list[Window]:
        start_s, end_s = self._range_s
        times_s = regions.sampled_times_s
        inside = np.flatnonzero(((times_s >= start_s) & (times_s < end_s)).any(1))
        if len(inside):
            self._held.append(regions[inside[0] : inside[-1] + 1])
        windows = []
        while sum(map(len, self._held)) > self._frames:
            held = Regions.join(self._held)
            next_start_s = float(held.covers_s[self._step, 0])
            windows.append(Window(held[: self._frames], self._range_s, next_start_s))
            self._held = [held[self._step :]]
        return windows + (self.finish() if regions.covers_s[-1, 1] >= end_s else [])

    def finish(self) -> list[Window]:
        held, self._held = self._held, []
        return [Window(Regions.join(held), self._range_s, float("inf"))] if held else []
