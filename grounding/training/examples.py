"""What a data set gives to training, whatever its source."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import Graph, link


@dataclass(frozen=True, slots=True)
class TrueTube:
    start: float  # in detected frames, where frame t covers [t, t + 1)
    end: float
    boxes_xyxy: Floats  # [N, 4], 0 to 1; only those within the span are read
    has_boxes: bool = True  # or else only the span is known


@dataclass(frozen=True, slots=True)
class Example:
    encoded: EncodedSentence
    answer: TrueTube | None  # None for a sentence that is false of the scene


@dataclass(frozen=True, slots=True)
class Triplet:
    """A relation that holds in some frames."""

    frames: NDArray[np.int64]  # [F]
    subject_xyxy: Floats  # [F, 4]
    predicate: int
    object_xyxy: Floats  # [F, 4]


@dataclass(frozen=True, eq=False)
class Scene:
    regions: Regions
    examples: list[Example]
    triplets: list[Triplet]

    @cached_property
    def graph(self) -> Graph:
        return link(self.regions)
