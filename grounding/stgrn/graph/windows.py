"""Overlapping windows cut from a stream of regions, so that memory does not grow with the video."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np

from grounding.regions import Regions

WINDOW_FRAMES = 200
OVERLAP_FRAMES = 40

TimeRange = tuple[float, float]
WHOLE_VIDEO: TimeRange = (0.0, float("inf"))


@dataclass(frozen=True, slots=True)
class Window:
    regions: Regions
    range_s: TimeRange
    next_start_s: float  # where the next window starts; infinite for the last
    is_only: bool  # it holds the whole of its range


def cut_windows(
    chunks: Iterable[Regions],
    ranges: Collection[TimeRange],
    *,
    frames: int = WINDOW_FRAMES,
    overlap: int = OVERLAP_FRAMES,
) -> Iterator[Window]:
    """Each range's windows in order, of the frames that stand for some sampled frame within it.

    All ranges share one buffer of frames, and a window is a view of it.
    """
    # For each range that is not finished, the time of its next window's first frame.
    next_s = dict.fromkeys(ranges, -math.inf)
    held: list[Regions] = []
    for chunk in chain(chunks, [None]):
        if not next_s or not (parts := held if chunk is None else [*held, chunk]):
            continue
        buffer = Regions.join(parts)
        times_s, known_s = buffer.sampled_times_s, buffer.covers_s[-1, 1] if chunk else math.inf
        keep_from = len(buffer)
        for range_s in [range_s for range_s in next_s if range_s[0] < known_s]:
            in_range = ((times_s >= range_s[0]) & (times_s < range_s[1])).any(1)
            inside = np.flatnonzero(in_range & (buffer.times_s >= next_s[range_s]))
            first, end = (inside[0], inside[-1] + 1) if len(inside) else (len(buffer), 0)
            while end - first > frames:
                window, first = buffer[first : first + frames], first + frames - overlap
                next_s[range_s] = buffer.times_s[first]
                yield Window(window, range_s, float(buffer.covers_s[first, 0]), False)
            if known_s < range_s[1]:
                keep_from = min(keep_from, first)
                continue
            is_only = next_s.pop(range_s) == -math.inf
            if len(inside):
                yield Window(buffer[first:end], range_s, math.inf, bool(is_only))
        held = [buffer[keep_from:]] if keep_from < len(buffer) else []
