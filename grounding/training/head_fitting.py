"""A score head: the learner of corrections, fitted for each labelled sentence and stored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.vq import kmeans2

from grounding.geometry import Floats
from grounding.query.learning.examples import extent_of, labelled_regions
from grounding.query.learning.fitting import Example, Prior, fit
from grounding.stgrn.evidence.adapter import Adapter
from grounding.stgrn.evidence.encoded import Vector
from grounding.stgrn.score_head import ScoreHead, likenesses, sentence_vector
from grounding.training.answers import ScoredLabel

# The narrowest suits actions, where a wider one learns the scenery. Wider ones suit look-alikes.
_PRIORS = (Prior(bias=1.5, view=2.0), Prior(bias=2.0, view=8.0), Prior(bias=4.0, view=24.0))
_CLEARLY_LESS = 0.9  # of a narrower prior's cross-validated loss, for the next to be taken
_CROSS_VALIDATED = 16  # clusters, those with the most labels: enough to choose a prior by
_MOST_CLUSTERS = 256
_RADIUS_QUANTILE = 0.9  # of the distances from a cluster's centre to its sentences


@dataclass(frozen=True, slots=True)
class Case:
    sentence: Vector
    example: Example


def case_of(scored: ScoredLabel) -> Case | None:
    """There is none for a model with no evidence, or where no region fits the label."""
    if scored.window.scores.logic is None:
        return None
    label = scored.label
    extent = extent_of(label, scored.clip.source.facts)
    found = labelled_regions(scored.window, extent, is_right=label.span_s is not None)
    return Case(sentence_vector(scored.encoded), found.example) if found else None


def fit_head(cases: Sequence[Case], folds: Sequence[int]) -> ScoreHead | None:
    """`folds` has each case's. There is no head unless the cases have both answers."""
    if len({case.example.is_right for case in cases}) < 2:
        return None
    examples, fold_of = [case.example for case in cases], np.array(folds)
    sentences, of_case = np.unique([case.sentence for case in cases], axis=0, return_inverse=True)
    centres, radii = _clusters(sentences)
    # [clusters, cases]: a cluster learns from each case as far as their sentences are alike.
    counts = likenesses(sentences, centres, radii)[of_case].T
    largest = counts[np.argsort(-counts.sum(1), kind="stable")[:_CROSS_VALIDATED]]
    chosen, least = _PRIORS[0], np.inf
    for prior in _PRIORS:
        loss = sum(
            _held_out_loss(examples, prior, own, fold_of == fold)
            for own in largest
            for fold in np.unique(fold_of)
        )
        if loss >= _CLEARLY_LESS * least:
            break
        chosen, least = prior, loss
    return ScoreHead.of(centres, radii, [_fitted(examples, chosen, own) for own in counts])


def _fitted(examples: Sequence[Example], prior: Prior, counts: Floats) -> Adapter:
    rows = np.flatnonzero(counts)
    return fit([examples[row] for row in rows.tolist()], prior, counts[rows].astype(float))


def _held_out_loss(
    examples: Sequence[Example], prior: Prior, counts: Floats, is_held: NDArray[np.bool_]
) -> float:
    """Yes counts as much as no, as it does in fitting."""
    held = np.flatnonzero(counts * is_held)
    if not (len(held) and counts[~is_held].any()):
        return 0.0
    adapter = _fitted(examples, prior, counts * ~is_held)
    is_right = np.array([example.is_right for example in examples])
    logits = np.array([examples[row].adapted_logit(adapter) for row in held.tolist()])
    of_its_kind = np.where(is_right[held], counts @ is_right, counts @ ~is_right)
    losses = np.logaddexp(0, np.where(is_right[held], -logits, logits))
    return float(counts.sum() * (counts[held] / of_its_kind) @ losses)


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
