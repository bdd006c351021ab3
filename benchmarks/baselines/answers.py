"""Any method's span and path, scored by the product's own selection and metrics."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.tubes.paths import Indices
from grounding.stgrn.tubes.selection import Selector
from grounding.stgrn.tubes.values import Scores
from grounding.training.examples import Scene, TrueTube
from grounding.training.validation import overlaps


class Span(NamedTuple):
    """Whole frames, half-open and never empty."""

    start: int
    end: int

    @classmethod
    def around(cls, start: float, end: float, frames: int) -> "Span":
        first = min(max(round(min(start, end)), 0), frames - 1)
        return cls(first, min(max(round(max(start, end)), first + 1), frames))

    @classmethod
    def of(cls, answer: TrueTube) -> "Span":
        return cls.around(answer.start, answer.end, len(answer.boxes_xyxy))

    @property
    def frames(self) -> Indices:
        return np.arange(self.start, self.end)


def each_sentence(scene: Scene) -> Iterator[tuple[EncodedSentence, TrueTube]]:
    for example in scene.examples:
        assert example.answer, "the papers' methods know only true sentences"
        yield example.encoded, example.answer


def given_span(answer: TrueTube) -> TrueTube:
    """In whole frames, so that a method which is told the span loses nothing by rounding."""
    return replace(answer, **Span.of(answer)._asdict())


def within(scores: Scores, span: Span) -> Scores:
    return replace(scores, clip_logits=np.zeros((1, 1)), clips=np.array([[span]], float))


def overlaps_of(scene: Scene, answer: TrueTube, scores: Scores) -> tuple[float, float]:
    (tube,) = Selector(scene.graph, follow_tracks=False).tubes(scores, most=1)
    return overlaps(tube, answer, scene.regions)


def overlaps_along(
    scene: Scene, answer: TrueTube, span: Span, path: Indices
) -> tuple[float, float]:
    """`path` names one region for each frame of the span."""
    chosen = np.zeros(scene.regions.shape)
    chosen[span.frames, path] = 1
    scores = Scores(np.zeros((1, 1)), np.array([[span]], float), chosen, chosen, greedy=True)
    return overlaps_of(scene, answer, scores)
