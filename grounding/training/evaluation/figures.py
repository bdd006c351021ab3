"""Means over sentences, with bootstrap intervals."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.labels.reading import Label
from grounding.training.evaluation.overlaps import PredictedTube, Protocol, is_about, overlaps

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
    """`groups` holds [sentences, 2] of (tIoU, vIoU). With `less`, the paired differences.

    A vIoU of NaN is left out, and a group that has no other has only its m_tIoU.
    """
    rng, lines, means, draws = np.random.default_rng(0), [], [], []
    for name, ious in sorted(groups.items()):
        values = _columns(ious) - (_columns(less[name]) if less else 0)
        counts = rng.multinomial(len(values), np.full(len(values), 1 / len(values)), _DRAWS)
        means.append(_known_mean(values))
        draws.append(_known_mean(values, counts))
        lines.append(_line(name, len(values), means[-1], draws[-1]))
    if len(lines) > 1:
        count = sum(line.count for line in lines)
        lines.append(_line(OVERALL, count, *(_known_mean(np.array(v)) for v in (means, draws))))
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
        group = "present" if label.span_s else label.group
        groups[group].append(verdict(guesses.get(label.id), label))
    figures, present = {}, np.array(groups.get("present", []), float)
    for name, rows in groups.items():
        key, values = name.replace("-", "_"), np.array(rows, float)
        figures[f"found_when_{key}"] = float(values[:, 1].mean())
        if name != "present" and len(present):
            figures[f"{key}_auroc"] = float(np.sign(present[:, :1] - values[:, 0]).mean() / 2 + 0.5)
    return figures


def verdict(guess: PredictedTube | None, label: Label) -> tuple[float, bool]:
    """The score and `found`. A tube that is elsewhere than a wrong hit does not repeat it."""
    if guess is None or (label.is_wrong_hit and guess.span_s and not is_about(label, guess)):
        return 0.0, False
    return guess.score, guess.found


def _columns(ious: Floats) -> Floats:
    above = np.where(np.isnan(ious[:, 1:]), np.nan, ious[:, 1:] > np.array([0.3, 0.5]))
    return np.column_stack([ious, above])


def _known_mean(values: Floats, counts: NDArray[np.int64] | None = None) -> Floats:
    """Along the first axis, without the NaNs. `counts` is [draws, that axis]."""
    weights = np.ones(len(values)) if counts is None else counts
    with np.errstate(invalid="ignore"):
        totals = np.tensordot(weights, np.nan_to_num(values), 1)
        return totals / np.tensordot(weights, ~np.isnan(values), 1)


def _line(group: str, count: int, means: Floats, draws: Floats) -> GroupFigures:
    figures = {
        name: Estimate(float(mean), *np.nanpercentile(drawn, [2.5, 97.5]).tolist())
        for name, mean, drawn in zip(NAMES, means, draws.T, strict=True)
        if not np.isnan(mean)
    }
    return GroupFigures(group, count, figures)
