"""What labels add to the logit of the score. It is part of a model's config, and needs no PyTorch.

A head has a linear model for each labelled sentence, or for each cluster of them where there are
many. A sentence that is asked takes the models of those that are like it, and no others.
"""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, model_validator

from grounding.extractors.siglip.identity import WIDTH
from grounding.geometry import Floats
from grounding.stgrn.evidence.calibration import TERMS
from grounding.stgrn.evidence.encoding import EncodedSentence, Vector
from grounding.stgrn.graph.views import LinkedViews

FEATURES = len(TERMS) + 2 * WIDTH  # the calibration's terms, the frame's view and the region's
# In cosine distance. Sentences about different things are further apart than this.
_REACH = 0.06
_NEAREST = 3  # how many models a sentence can take
_DENIAL_WEIGHT = 2.0  # puts "a person who is not sitting" out of the reach of "a person"


class Weights(NamedTuple):
    terms: Floats
    frame: Floats
    region: Floats


class ScoreHead(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Base64 of float32 [M, WIDTH + 1 + FEATURES]: a cluster's centre, its radius and its weights.
    table: str

    @classmethod
    def of(cls, centres: Floats, radii: Floats, weights: Floats) -> Self:
        table = np.column_stack([centres, radii, weights]).astype("<f4")
        return cls(table=base64.b64encode(table.tobytes()).decode())

    @model_validator(mode="after")
    def _sound(self) -> Self:
        table = _decoded(self.table)
        if not (len(table) and np.isfinite(table).all()):
            raise ValueError("a score head must hold finite numbers")
        return self

    def weights_for(self, sentence: Vector) -> Floats:
        """[FEATURES]; zero for a sentence that is like none of the labelled ones."""
        table = _decoded(self.table)
        (own,) = shares(sentence[None], table[:, :WIDTH], table[:, WIDTH])
        return own[own > 0] @ table[own > 0, WIDTH + 1 :]


def sentence_vector(sentence: EncodedSentence) -> Vector | None:
    """Of unit length. There is none where the bundle has no SigLIP 2."""
    parts = []
    for clause in sentence.alternatives:
        if clause.view is None:
            return None
        denied = (denial.view for denial in clause.denials if denial.view is not None)
        parts += [clause.view, *(_DENIAL_WEIGHT * (clause.view - view) for view in denied)]
        if clause.clause.position:  # its view is that of the thing alone; any other direction does
            parts.append(np.roll(clause.view, 1))
    total = np.sum(parts, 0)
    return np.asarray(total / np.linalg.norm(total), np.float32)


def shares(sentences: Floats, centres: Floats, radii: Floats) -> Floats:
    """[S, M]: how much each sentence takes of each model. A row's sum is at most 1."""
    likeness = np.clip(1 - (1 - sentences @ centres.T - radii) / _REACH, 0, 1) ** 2
    np.put_along_axis(likeness, np.argsort(-likeness, 1, kind="stable")[:, _NEAREST:], 0, 1)
    return likeness / np.maximum(likeness.sum(1, keepdims=True), 1)


def added_weights(heads: Sequence[ScoreHead], sentence: EncodedSentence) -> Weights | None:
    """None if the heads leave this sentence's score as it is."""
    vector = sentence_vector(sentence) if heads else None
    if vector is None or len(vector) != WIDTH:  # simulated views are not SigLIP 2's
        return None
    weights = np.sum([head.weights_for(vector) for head in heads], 0)
    return Weights(*np.split(weights, [len(TERMS), len(TERMS) + WIDTH])) if weights.any() else None


def added_logits(weights: Weights, views: LinkedViews, terms: Floats) -> Floats:
    """[N, K], from the evidence's `terms`."""
    return (
        terms @ weights.terms
        + views.frame_products(weights.frame)
        + views.region_products(weights.region)
    )


def mean_features(
    views: LinkedViews, terms: Floats, frames: NDArray[np.int64], regions: NDArray[np.int64]
) -> Floats:
    """[FEATURES]: their product with the weights is the mean of `added_logits` at those places."""
    return np.concatenate([terms[frames, regions].mean(0), *views.means(frames, regions)])


@lru_cache(maxsize=16)
def _decoded(table: str) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(table), "<f4").reshape(-1, WIDTH + 1 + FEATURES)
