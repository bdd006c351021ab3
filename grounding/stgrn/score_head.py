"""Adapters that are stored in a model's config, as fine-tuning leaves them. It needs no PyTorch.

A head has an adapter for each labelled sentence, or for each cluster of them where there are many.
A sentence that is asked takes a blend of the adapters of those that are like it, and no others.
"""

import base64
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, model_validator

from grounding.geometry import Floats
from grounding.stgrn.evidence.adapter import Adapter
from grounding.stgrn.evidence.encoded import EncodedSentence, Vector

_USUAL_WIDTH = 768
# Older heads also weigh five terms of the score that they were fitted on, and whether the sentence
# is an action. Each term is taken at its value for a hit at the threshold, which makes it a bias.
_USUAL_TERMS = (1.0, -2.5, -8.0, -8.0, 0.0, 0.0, 0.0)  # the first is the bias itself
_TERMS, _ACTION_TERM = len(_USUAL_TERMS), 5
# In cosine distance. Sentences about different things are further apart than this.
_REACH = 0.06
_NEAREST = 3  # how many adapters a sentence can take
_DENIAL_WEIGHT = 2.0  # puts "a person who is not sitting" out of the reach of "a person"


class ScoreHead(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Base64 of float32 rows: a cluster's centre, its radius, and the weights of the terms and of
    # the two views.
    table: str
    width: PositiveInt = Field(default=_USUAL_WIDTH, exclude_if=lambda w: w == _USUAL_WIDTH)

    @classmethod
    def of(cls, centres: Floats, radii: Floats, adapters: Sequence[Adapter]) -> Self:
        no_terms = np.zeros(_TERMS - 1)
        weights = [np.concatenate([[a.bias], no_terms, a.frame, a.region]) for a in adapters]
        table = np.column_stack([centres, radii, weights]).astype("<f4")
        return cls(table=base64.b64encode(table.tobytes()).decode(), width=centres.shape[1])

    @model_validator(mode="after")
    def _sound(self) -> Self:
        table = _decoded(self.table, self.width)
        if not (len(table) and np.isfinite(table).all()):
            raise ValueError("a score head must hold finite numbers")
        return self

    def weights_for(self, sentence: Vector) -> Floats:
        """Zero for a sentence that is like none of the labelled ones."""
        table = _decoded(self.table, self.width)
        (own,) = _shares(sentence[None], table[:, : self.width], table[:, self.width])
        return own[own > 0] @ table[own > 0, self.width + 1 :]


def sentence_vector(sentence: EncodedSentence) -> Vector:
    """Of unit length."""
    parts = []
    for clause in sentence.alternatives:
        denied = (denial.view for denial in clause.denials)
        parts += [clause.view, *(_DENIAL_WEIGHT * (clause.view - view) for view in denied)]
        if clause.clause.position:  # its view is that of the thing alone; any other direction does
            parts.append(np.roll(clause.view, 1))
    total = np.sum(parts, 0)
    return np.asarray(total / np.linalg.norm(total), np.float32)


def likenesses(sentences: Floats, centres: Floats, radii: Floats) -> Floats:
    """[S, M]: 1 for a sentence within a cluster, falling to 0 for one out of its reach."""
    return np.clip(1 - (1 - sentences @ centres.T - radii) / _REACH, 0, 1) ** 2


def head_adapter(heads: Sequence[ScoreHead], sentence: EncodedSentence) -> Adapter | None:
    """The heads' sum for this sentence, or None if they leave its score as it is."""
    if not heads or len(vector := sentence_vector(sentence)) != heads[0].width:  # other views
        return None
    if not (weights := np.sum([head.weights_for(vector) for head in heads], 0)).any():
        return None
    terms, frame, region = np.split(weights, [_TERMS, _TERMS + len(vector)])
    bias = terms @ _USUAL_TERMS + terms[_ACTION_TERM] * sentence.meaning.is_action
    return Adapter(float(bias), frame, region)


def _shares(sentences: Floats, centres: Floats, radii: Floats) -> Floats:
    """[S, M]: how much each sentence takes of each adapter. A row's sum is at most 1."""
    likeness = likenesses(sentences, centres, radii)
    np.put_along_axis(likeness, np.argsort(-likeness, 1, kind="stable")[:, _NEAREST:], 0, 1)
    return likeness / np.maximum(likeness.sum(1, keepdims=True), 1)


@lru_cache(maxsize=16)
def _decoded(table: str, width: int) -> NDArray[np.float32]:
    return np.frombuffer(base64.b64decode(table), "<f4").reshape(-1, 1 + _TERMS + 3 * width)
