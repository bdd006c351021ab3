"""A trained method's tIoU and vIoU on each test sentence, in each of the ways that it is used."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.baselines.answers import Span, each_sentence, given_span, overlaps_of, within
from benchmarks.baselines.when import When
from benchmarks.baselines.where import Where
from grounding.geometry import Floats
from grounding.stgrn.network.model import STGRN
from grounding.training.examples import Scene
from grounding.training.validation import as_grounder

# For each baseline that says where, those that it is paired with to say when.
PARTNERS = {
    **dict.fromkeys(("GroundeR", "STPR", "WSSTG"), ("TALL", "L-Net")),
    "WSSTG-entity": ("L-Net-entity",),
}


def score(
    name: str, model: Any, scenes: Sequence[Scene], stored: Callable[[str], Any]
) -> dict[str, Floats]:
    """`stored` gives what this returned for another method."""
    if isinstance(model, When):
        return {"spans": np.array([span for scene in scenes for span in model.spans(scene)])}
    if isinstance(model, Where):
        found = {partner: stored(partner)["spans"] for partner in PARTNERS.get(name, ())}
        return {"true": _where(model, scenes, None)} | {
            partner: _where(model, scenes, spans) for partner, spans in found.items()
        }
    return _stgrn(model, scenes)


def _where(model: Where, scenes: Sequence[Scene], spans: np.ndarray | None) -> Floats:
    rows: list[tuple[float, float]] = []
    for scene in scenes:
        own = None if spans is None else spans[len(rows) :][: len(scene.examples)].tolist()
        rows += model.overlaps(scene, own and [Span(*span) for span in own])
    return np.array(rows)


def _stgrn(model: STGRN, scenes: Sequence[Scene]) -> dict[str, Floats]:
    grounder, rows = as_grounder(model), []
    for scene in scenes:
        sentences, answers = zip(*each_sentence(scene), strict=True)
        for answer, scores in zip(answers, grounder.score(scene.graph, sentences), strict=True):
            rows.append(
                [
                    overlaps_of(scene, answer, scores),
                    overlaps_of(scene, answer, replace(scores, greedy=True)),
                    overlaps_of(scene, given_span(answer), within(scores, Span.of(answer))),
                ]
            )
    return dict(zip(("own", "greedy", "true"), np.array(rows).transpose(1, 0, 2), strict=True))
