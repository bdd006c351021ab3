"""Two models on the same labels: their figures with intervals, and whether one is better.

Labels on one stretch of footage are not independent, so stretches are what is resampled.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.training.answers import ScoredLabel
from grounding.training.evaluation.figures import Estimate, verdict
from grounding.training.evaluation.overlaps import Protocol, overlaps
from grounding.training.footage import LabelledClip
from grounding.training.splits import stretches

# How often a model that is no better may pass for better. It takes 4 stretches that gain to pass.
_CHANCE = 0.1
_DRAWS, _SIGN_DRAWS = 1000, 4000


@dataclass(frozen=True, slots=True)
class Outcomes:
    """A model's answers, [labels] each."""

    is_present: NDArray[np.bool_]
    score: Floats
    found: NDArray[np.bool_]
    t_iou: Floats  # NaN where the label has no span
    v_iou: Floats  # NaN where it has no span or no boxes
    tube_fit: Floats  # vIoU, or else tIoU; NaN where the label says only yes or no

    @classmethod
    def of(cls, answered: Iterable[ScoredLabel]) -> "Outcomes":
        return cls.of_rows([outcome_of(scored) for scored in answered])

    @classmethod
    def of_rows(cls, rows: Sequence[tuple[float, ...]]) -> "Outcomes":
        is_present, score, found, t_iou, v_iou, fit = np.array(rows, float).reshape(-1, 6).T
        return cls(is_present > 0, score, found > 0, t_iou, v_iou, fit)

    def __getitem__(self, rows: NDArray[Any]) -> "Outcomes":
        return Outcomes(*(getattr(self, field.name)[rows] for field in fields(self)))


def outcome_of(scored: ScoredLabel) -> tuple[float, ...]:
    label, guess, t_iou, v_iou, fit = scored.label, scored.answer(), np.nan, np.nan, np.nan
    if label.span_s:
        t_iou, v_iou = overlaps(
            guess, label, Protocol.SAMPLED if label.fps else Protocol.KEY_FRAMES
        )
    if scored.clip.shows_tube(label):
        fit = v_iou if len(label.boxes) else t_iou
    return label.span_s is not None, *verdict(guess, label), t_iou, v_iou, fit


def units_of(clips: Sequence[LabelledClip]) -> NDArray[np.int64]:
    """[labels]: the stretch of footage that each is about."""
    return np.repeat(stretches(clips), [len(clip.labels) for clip in clips])


@dataclass(frozen=True, slots=True)
class Row:
    figure: str
    count: int  # of labels
    before: Estimate
    after: Estimate
    change: Estimate


@dataclass(frozen=True, slots=True)
class Comparison:
    before: Outcomes
    after: Outcomes
    units: NDArray[np.int64]

    def __getitem__(self, rows: NDArray[Any]) -> "Comparison":
        return Comparison(self.before[rows], self.after[rows], self.units[rows])

    def gains_on_tubes(self, tries: int = 1) -> bool:
        """The best of several `tries` has that many chances to gain by luck."""
        gains = np.nan_to_num(self.after.tube_fit - self.before.tube_fit)
        return _chance_of(gains, self.units) <= _CHANCE / tries

    def gains_on_answers(self, tries: int = 1) -> bool:
        """On found less false alarms, which is 0 for always saying yes and for always saying no."""
        return _chance_of(self._answer_gains(), self.units) <= _CHANCE / tries

    def gains_on_scores(self) -> bool:
        """On the Brier score, which shows a gain with fewer labels than counting answers does.

        Labels at random gain too, as scores go to one half. So the scores must also rank them.
        """
        is_present = self.before.is_present
        before, after = ((o.score - is_present) ** 2 for o in (self.before, self.after))
        gains = (before - after) / np.where(is_present, is_present.sum(), (~is_present).sum())
        ranks = any(row.figure == "AUROC" and row.after.low > 0.5 for row in self.rows())
        return ranks and _chance_of(gains, self.units) <= _CHANCE

    def has_more_right(self) -> bool:
        """Has found less false alarms risen at all?"""
        return bool(self._answer_gains().sum() > 1e-9)

    def whole_gain(self) -> float:
        """That on tubes and that on answers together."""
        on_tubes = np.nanmean(self.after.tube_fit - self.before.tube_fit)
        return float(on_tubes + self._answer_gains().sum())

    def _answer_gains(self) -> Floats:
        is_present = self.before.is_present
        if is_present.all() or not is_present.any():
            return np.zeros(len(is_present))
        worth = np.where(is_present, 1 / is_present.sum(), -1 / (~is_present).sum())
        return worth * (self.after.found.astype(int) - self.before.found)

    def has_loss(self) -> bool:
        """Any fall counts, but in the AUROC only a clear one: a close pair may swap by chance."""
        changes = {row.figure: row.change for row in self.rows()}
        falls = [changes[name].value for name in ("m_tIoU", "m_vIoU") if name in changes]
        falls += [changes["AUROC"].high] if "AUROC" in changes else []
        found, alarms = (changes.get(name) for name in ("found", "false alarms"))
        falls.append((found.value if found else 0) - (alarms.value if alarms else 0))
        return min(falls) < -1e-9

    def rows(self) -> list[Row]:
        """Those that the labels can give."""
        if not len(self.units):
            return []
        units = np.unique(self.units, return_inverse=True)[1]
        count, rng = units.max() + 1, np.random.default_rng(0)
        draws = rng.multinomial(count, np.full(count, 1 / count), _DRAWS)
        weights = np.vstack([np.ones(count), draws]).astype(np.float32)[:, units]
        yes = self.before.is_present

        def mean(values: NDArray[Any], rows: NDArray[np.bool_]) -> Floats:
            return weights[:, rows] @ values[rows].astype(float) / weights[:, rows].sum(1)

        boxed, both = ~np.isnan(self.before.v_iou), np.full(len(yes), yes.any() and not yes.all())
        figures: dict[str, tuple[NDArray[np.bool_], Callable[[Outcomes], Floats]]] = {
            "m_tIoU": (yes, lambda o: mean(o.t_iou, yes)),
            "m_vIoU": (boxed, lambda o: mean(o.v_iou, boxed)),
            "found": (yes, lambda o: mean(o.found, yes)),
            "false alarms": (~yes, lambda o: mean(o.found, ~yes)),
            "found less false alarms": (both, lambda o: mean(o.found, yes) - mean(o.found, ~yes)),
            "AUROC": (both, lambda o: _auroc(o.score, yes, weights)),
        }
        rows = []
        for name, (counted, figure) in figures.items():
            if counted.any():
                with np.errstate(invalid="ignore"):  # a draw may hold none of those labels
                    before, after = figure(self.before), figure(self.after)
                estimates = map(_estimate, (before, after, after - before))
                rows.append(Row(name, int(counted.sum()), *estimates))
        return rows


def _chance_of(gains: Floats, units: NDArray[np.int64]) -> float:
    """Of as great a sum, were each stretch as likely to lose as to gain (a permutation test)."""
    sums = np.bincount(units, gains)
    sums = sums[np.abs(sums) > 1e-9]
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (_SIGN_DRAWS, len(sums)))
    return float(np.mean(np.einsum("ds,s->d", signs, sums) >= sums.sum() - 1e-9))


def _auroc(scores: Floats, yes: NDArray[np.bool_], weights: Floats) -> Floats:
    """[draws], from each draw's weight for each label."""
    order = np.argsort(scores[~yes])
    below = np.pad(weights[:, ~yes][:, order].cumsum(1, dtype=float), ((0, 0), (1, 0)))
    left = np.searchsorted(scores[~yes][order], scores[yes], "left")
    right = np.searchsorted(scores[~yes][order], scores[yes], "right")
    beaten = (weights[:, yes] * (below[:, left] + below[:, right]) / 2).sum(1)
    return beaten / (weights[:, yes].sum(1) * below[:, -1])


def _estimate(values: Floats) -> Estimate:
    """The first is of the labels as they are."""
    return Estimate(float(values[0]), *np.nanpercentile(values[1:], [2.5, 97.5]).tolist())
