"""Fitting a score head: logistic regression on top of the score's logit, with a Gaussian prior.

So a few labels move the score a little, and many move it as far as they show.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2
from scipy.optimize import minimize
from scipy.special import expit

from grounding.geometry import Floats, iou
from grounding.stgrn.evidence.calibration import TERMS
from grounding.stgrn.evidence.encoding import Vector
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.matching import compute_evidence
from grounding.stgrn.score_head import (
    FEATURES,
    ScoreHead,
    mean_features,
    sentence_vector,
    shares,
)
from grounding.stgrn.tubes.paths import Indices
from grounding.training.answers import TUBES_SEARCHED, Asked
from grounding.training.evaluation.overlaps import SAME_THING_IOU, is_about


class _Prior(NamedTuple):
    """Standard deviations of the weights."""

    bias: float
    term: float
    view: float  # for each element of a vector of unit length


# The narrowest suits actions, where a wider one learns the scenery. Wider ones suit look-alikes.
_PRIORS = (_Prior(1.5, 0.3, 2.0), _Prior(2.0, 0.3, 8.0), _Prior(4.0, 0.5, 24.0))
_CLEARLY_LESS = 0.9  # of a narrower prior's cross-validated loss, for the next to be taken
_CROSS_VALIDATED = 2000  # cases; of more, one fold is enough
_MOST_CLUSTERS = 256
_RADIUS_QUANTILE = 0.9  # of the distances from a cluster's centre to its sentences
_MOST_ITERATIONS = 200


@dataclass(frozen=True, slots=True)
class Case:
    """The tube that a label speaks of, as a head sees it."""

    sentence: Vector
    features: Floats  # [FEATURES]
    logit: float  # of its score, without the head that is being fitted
    is_present: bool


def case_of(asked: Asked) -> Case | None:
    """There is none without views, or where no head could change the answer."""
    graph, scores, sentence = asked.graph, asked.scores, sentence_vector(asked.encoded)
    if graph.views is None or sentence is None or scores.logic is None:
        return None
    frames, regions = _places(asked)
    if not len(frames) or scores.logic[frames, regions].mean() < 0.5:
        return None
    terms = compute_evidence(Matcher(graph, [asked.encoded]), asked.encoded).terms
    return Case(
        sentence,
        mean_features(graph.views, terms, frames, regions).astype(np.float32),
        float(scores.presence[frames, regions].mean()),
        asked.label.span_s is not None,
    )


def _places(asked: Asked) -> tuple[Indices, Indices]:
    """The frames and regions of the best tube that agrees with the label, or else its own."""
    label, regions = asked.label, asked.graph.regions
    for tube, pick in zip(
        asked.tubes(TUBES_SEARCHED), asked.selector.picks(asked.scores), strict=False
    ):
        if is_about(label, tube):
            return pick.frames, pick.regions
    start_s, end_s = label.span_s or label.range_s
    frames = np.flatnonzero((regions.covers_s[:, 1] > start_s) & (regions.covers_s[:, 0] < end_s))
    if not len(label.boxes):
        return frames, asked.scores.region_logits[frames].argmax(1)
    boxes = label.boxes_at(regions.times_s[frames]) / asked.clip.scale
    ious = iou(regions.boxes_xyxy[frames], boxes[:, None])
    seen = ious.max(1) > SAME_THING_IOU
    return frames[seen], ious.argmax(1)[seen]


def fit_head(cases: Sequence[Case], folds: Sequence[int]) -> ScoreHead | None:
    """`folds` has each case's. There is no head unless the cases have both answers."""
    if len({case.is_present for case in cases}) < 2:
        return None
    problem, fold_of = _Problem(cases), np.array(folds)
    tried = np.unique(fold_of)[: None if len(cases) <= _CROSS_VALIDATED else 1]

    chosen, least = _PRIORS[0], np.inf
    for prior in _PRIORS:
        loss = sum(problem.held_out_loss(prior, fold_of == fold) for fold in tried)
        if loss >= _CLEARLY_LESS * least:
            break
        chosen, least = prior, loss
    weights = problem.fit(chosen, np.ones(len(cases), bool))
    return ScoreHead.of(problem.centres, problem.radii, weights)


class _Problem:
    """M linear models, each of which learns from the cases whose sentences take a share of it."""

    def __init__(self, cases: Sequence[Case]) -> None:
        sentences, of_case = np.unique([c.sentence for c in cases], axis=0, return_inverse=True)
        self.centres, self.radii = _clusters(sentences)
        self._shares = shares(sentences, self.centres, self.radii)[of_case].T  # [M, cases]
        self._members = [np.flatnonzero(own) for own in self._shares]
        self._features = np.array([case.features for case in cases], np.float32)
        self._start = np.array([case.logit for case in cases])
        self._is_present = np.array([case.is_present for case in cases])
        self._counts = _balanced(of_case, self._is_present)

    def fit(self, prior: _Prior, is_used: NDArray[np.bool_]) -> Floats:
        """[M, FEATURES]."""
        spreads, counts = np.full(FEATURES, prior.view), self._counts * is_used
        spreads[: len(TERMS)], spreads[0] = prior.term, prior.bias
        origins = np.array([self._origin(rows[is_used[rows]]) for rows in self._members])

        def weights_of(flat: Floats) -> Floats:
            weights = flat.reshape(-1, FEATURES) * spreads
            weights[:, 0] -= (weights * origins).sum(1)
            return weights

        def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
            logits = self._logits(weights_of(flat))
            errors = (counts * (expit(logits) - self._is_present)).astype(np.float32)
            pairs = zip(self._shares, self._members, strict=True)
            slopes = np.array([(errors[r] * own[r]) @ self._features[r] for own, r in pairs])
            gradient = (slopes - slopes[:, :1] * origins) * spreads
            loss = counts @ self._losses(logits) + flat @ flat / 2
            return float(loss), gradient.ravel() + flat

        options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-6}
        zeros = np.zeros(origins.size)
        return weights_of(
            minimize(loss_and_gradient, zeros, jac=True, method="L-BFGS-B", options=options).x
        )

    def held_out_loss(self, prior: _Prior, is_held: NDArray[np.bool_]) -> float:
        losses = self._losses(self._logits(self.fit(prior, ~is_held)))
        return float((self._counts * is_held) @ losses)

    def _origin(self, rows: Indices) -> Floats:
        """Features count from between yes and no, so that only the bias moves every score.

        With one answer alone, views count from zero, and the change fades away from its pictures.
        """
        origin = np.zeros(FEATURES)
        if len(rows):
            end = len(TERMS) if len(set(self._is_present[rows])) == 1 else FEATURES
            origin[1:end] = np.average(self._features[rows, 1:end], 0, self._counts[rows])
        return origin

    def _logits(self, weights: Floats) -> Floats:
        logits = self._start.copy()
        for model, own, rows in zip(weights, self._shares, self._members, strict=True):
            logits[rows] += own[rows] * (self._features[rows] @ model.astype(np.float32))
        return logits

    def _losses(self, logits: Floats) -> Floats:
        return np.logaddexp(0, np.where(self._is_present, -logits, logits))


def _clusters(sentences: Floats) -> tuple[Floats, Floats]:
    """Centres of unit length, and radii in cosine distance."""
    if len(sentences) <= _MOST_CLUSTERS:
        return sentences, np.zeros(len(sentences), np.float32)
    first = np.random.default_rng(0).choice(sentences, _MOST_CLUSTERS, replace=False)
    centres, cluster_of = kmeans2(sentences, first, minit="matrix")
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    distances, used = 1 - (sentences * centres[cluster_of]).sum(1), np.unique(cluster_of)
    radii = [np.quantile(distances[cluster_of == cluster], _RADIUS_QUANTILE) for cluster in used]
    return centres[used], np.array(radii, np.float32)


def _balanced(sentence_of: NDArray[np.intp], is_present: NDArray[np.bool_]) -> Floats:
    """What each case counts for: yes as much as no, in each sentence that has both and overall.

    How many of each were labelled says more of the search that was reviewed than of the footage.
    """
    kinds = 2 * sentence_of + is_present
    sizes = np.bincount(kinds, minlength=2 * sentence_of.max() + 2).reshape(-1, 2)
    counts = (sizes.sum(1) / (sizes > 0).sum(1))[sentence_of] / sizes.ravel()[kinds]
    answers = is_present.astype(int)
    return counts * len(counts) / 2 / np.bincount(answers, counts)[answers]
