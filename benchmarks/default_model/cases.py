"""What training knows: videos, and sentences that are true or false of them."""

import zlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from grounding.geometry import Floats, interpolate
from grounding.index.store import IndexEntry
from grounding.regions import Regions

FOLDS = 3


def fold_of(key: object) -> int:
    return zlib.crc32(str(key).encode()) % FOLDS


@dataclass(eq=False)
class Video:
    path: Path
    source: str  # the set that it is from
    fold: int  # near copies share one
    entry: IndexEntry = field(init=False)

    @cached_property
    def regions(self) -> Regions:
        return Regions.join(list(self.entry.chunks()))

    def boxes_at(self, keys: Floats, times_s: Floats) -> Floats:
        """From [time_s, x1, y1, x2, y2] in pixels, to fractions of the picture."""
        facts = self.entry.facts
        return interpolate(times_s, keys[:, 0], keys[:, 1:]) / ([facts.width, facts.height] * 2)


@dataclass(frozen=True, slots=True, eq=False)
class Case:
    group: str  # cases of one group and one answer share a weight
    video: Video
    sentence: str
    is_true: bool
    topic: str = ""  # sentences of one topic are left out together. Default: the sentence
    keys: Floats | None = None  # the boxes of the one that it is true, or false, of
    span_s: tuple[float, float] | None = None
    is_only_one: bool = False  # it is false of everything else in the picture
    is_english: bool = True  # if not, it is taken as unread, as another language would be

    @property
    def topic_fold(self) -> int:
        return fold_of(self.topic or self.sentence)


@dataclass(frozen=True, slots=True)
class ActionClip:
    video: Video
    sentence: str
    action: str
    keys: Floats


def keys_of(boxes: list[list[float]]) -> Floats:
    return np.array(boxes, float)
