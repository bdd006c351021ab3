"""A stretch of real video, with the things in it and what is true of each."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.regions import Regions


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence whose answer is one thing, from frame `start` up to frame `end`."""

    sentence: str
    start: int
    end: int
    is_portable: bool = False  # it speaks of the thing alone, so it holds wherever that is pasted


@dataclass(frozen=True, slots=True)
class Thing:
    boxes_xyxy: Floats  # [N, 4], 0 to 1; they mean nothing outside its statements' spans
    statements: list[Statement]


@dataclass(frozen=True, slots=True)
class Clip:
    regions: Regions
    things: list[Thing]


def long_runs(holds: NDArray[np.bool_], least: int) -> list[tuple[int, int]]:
    """The half-open runs of true values that last for at least `least`."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False)).reshape(-1, 2)
    return [(start, end) for start, end in edges.tolist() if end - start >= least]
