"""Means over sentences, with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from grounding.evaluation.labels import Label
from grounding.evaluation.overlaps import PredictedTube, Protocol, overlaps
from grounding.geometry import Floats

NAMES = ("m_tIoU", "m_vIoU", "vIoU@0.3", "vIoU@0.5")
OVERALL = "mean of groups"
_DRAWS = 1000


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float  # the 95% interval, from resampling sentences
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4f} ({self.low:.3f} to {self.high:.3f})"


@dataclass(frozen=True, slots=True)
class GroupFigures:
    group: str
    count: int
    figures: dict[str, Estimate]


def summarise(
    groups: Mapping[str, Floats], less: Mapping[str, Floats] | None = None
) -> list[GroupFigures]:
    """`groups` holds [sentences, 2] of (tIoU, vIoU). With `less`, the paired differences."""
    rng, lines, means, draws = np.random.default_rng(0), [], [], []
    for name, ious in sorted(groups.items()):
        values = _columns(ious) - (_columns(less[name]) if less else 0)
        means.append(values.mean(0))
        draws.append(
            rng.multinomial(len(values), np.full(len(values), 1 / len(values)), _DRAWS)
            @ values
            / len(values)
        )
        lines.append(_line(name, len(values), means[-1], draws[-1]))
    if len(lines) > 1:
        lines.append(
            _line(OVERALL, sum(line.count for line in lines), np.mean(means, 0), np.mean(draws, 0))
        )
    return lines


def by_group(
    guesses: Mapping[str, PredictedTube],
    labels: Sequence[Label],
    protocol: Protocol,
    *,
    true_span: bool = False,
) -> dict[str, Floats]:
    """A sentence with no answer scores zero."""
    groups = defaultdict(list)
    for label in labels:
        if label.span_s:
            groups[label.group].append(
                overlaps(guesses.get(label.id), label, protocol, true_span=true_span)
            )
    return {name: np.array(rows) for name, rows in groups.items()}


def presence(guesses: Mapping[str, PredictedTube], labels: Sequence[Label]) -> dict[str, float]:
    """How well the score tells things that are there from each group of those that are not."""
    groups = defaultdict(list)
    for label in labels:
        guess = guesses.get(label.id)
        groups["present" if label.span_s else label.group].append(
            (guess.score, guess.found) if guess else (0, False)
        )
    figures, present = {}, np.array(groups.get("present", []), float)
    for name, rows in groups.items():
        key, values = name.replace("-", "_"), np.array(rows, float)
        figures[f"found_when_{key}"] = float(values[:, 1].mean())
        if name != "present" and len(present):
            figures[f"{key}_auroc"] = float(np.sign(present[:, :1] - values[:, 0]).mean() / 2 + 0.5)
    return figures


def _columns(ious: Floats) -> Floats:
    return np.column_stack([ious, ious[:, 1] > 0.3, ious[:, 1] > 0.5])


def _line(group: str, count: int, means: Floats, draws: Floats) -> GroupFigures:
    bounds = np.percentile(draws, [2.5, 97.5], axis=0)
    return GroupFigures(
        group,
        count,
        {name: Estimate(float(means[i]), *bounds[:, i].tolist()) for i, name in enumerate(NAMES)},
    )
