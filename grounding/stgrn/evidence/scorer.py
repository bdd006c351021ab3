"""The learned model that turns a part's features into the logit that the part is seen.

There is one small network for each kind of part. `python -m benchmarks.default_model` fits them.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from grounding.geometry import Floats, sigmoid

SCORERS_FILE = Path(__file__).parents[2] / "data" / "scorers.json"
_FEATURES_VERSION = 2  # raise it with any change of code that moves the scores' scale

Kind = Literal[
    "person",
    "thing",
    "answer",
    "unread",
    "description",
    "composition",
    "partner",
    "worn",
    "place",
    "colour",
    "relation",
    "motion",
    "stillness",
]
Features = Mapping[str, Floats | float]  # each broadcasts to [N, K]


@dataclass(frozen=True, slots=True)
class Part:
    """Something that a sentence says, and what was measured of it in each region."""

    kind: Kind
    text: str
    features: Features
    is_denied: bool = False


@dataclass(frozen=True, slots=True)
class PartNetwork:
    """A linear function of F features, plus a layer of H tanh units. H may be 0."""

    features: tuple[str, ...]
    weights: Floats  # [F, 1 + H]: the first column is the linear function's
    biases: Floats  # [1 + H]
    outputs: Floats  # [H]

    def logits(self, features: Features) -> Floats:
        columns = np.broadcast_arrays(*(features[name] for name in self.features))
        units = np.stack(columns, -1, dtype=np.float32) @ self.weights + self.biases
        return np.asarray(units[..., 0] + np.tanh(units[..., 1:]) @ self.outputs)


@dataclass(frozen=True, slots=True)
class Scorer:
    networks: Mapping[Kind, PartNetwork]

    @classmethod
    def of(cls, stored: Mapping[Kind, Mapping[str, Any]]) -> "Scorer":
        def network(values: Mapping[str, Any]) -> PartNetwork:
            arrays = (list(values["weights"].values()), values["biases"], values["outputs"])
            return PartNetwork(tuple(values["weights"]), *(np.array(a, np.float32) for a in arrays))

        return cls({kind: network(values) for kind, values in stored.items()})

    def logits(self, part: Part) -> Floats:
        logits = self.networks[part.kind].logits(part.features)
        return -logits if part.is_denied else logits

    def probability(self, part: Part) -> Floats:
        return sigmoid(self.logits(part).astype(np.float64))


@cache
def shipped_scorer(*, training_free: bool) -> Scorer:
    stored = json.loads(SCORERS_FILE.read_text())
    return Scorer.of(stored["training-free" if training_free else "stgrn"])


@cache
def scorers_hash() -> str:
    """Of all outside a bundle that decides the scale of a score."""
    stored = [_FEATURES_VERSION, json.loads(SCORERS_FILE.read_text())]
    return hashlib.sha256(json.dumps(stored).encode()).hexdigest()[:12]
