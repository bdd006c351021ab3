"""A hit's score, joined with the verifier's log odds."""

from dataclasses import dataclass

import numpy as np

from grounding.geometry import logit, sigmoid
from grounding.query.verifying.settings import DEFAULT_MODEL

_MOST_ODDS = 4.0  # large models give 15 and more, and are not right so often


@dataclass(frozen=True, slots=True)
class Join:
    """It only adds to the score's logit, so that checked and unchecked hits share a scale."""

    of_odds: float
    bias: float

    def score(self, score: float, log_odds: float) -> float:
        odds = np.clip(log_odds, -_MOST_ODDS, _MOST_ODDS)
        own = logit(np.array(score))
        return float(sigmoid(own + self.of_odds * odds + self.bias))


FITTED = Join(of_odds=0.43, bias=-1.2)  # by `benchmarks.verifier`
_ANY_MODEL = Join(of_odds=0.75, bias=0.0)  # set by hand: its odds at some discount


def join_for(model: str) -> Join:
    """A server may name the default model by its file."""
    family = DEFAULT_MODEL.partition("/")[2].removesuffix("-Video-Instruct")
    return FITTED if family.lower() in model.lower() else _ANY_MODEL
