"""Fitting a scorer to bags. A sentence's probability is the product of its parts'.

Each network is monotonic: a better match never lowers a part, however odd the video.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.default_model.bags import ROWS, Bag
from grounding.stgrn.evidence.scorer import Kind

_BATCH, _RATE = 2048, 0.03
_MASKED = -1e4
_SURE = 1.4  # the logit of 0.8


@dataclass(frozen=True, slots=True)
class Design:
    """Each kind's features: "+" can only raise its part, "-" only lower it, and others either."""

    features: Mapping[Kind, str]
    hidden: int
    steps: int
    decay: float  # on the squares of the weights, with features scaled to a deviation of 1


_DETECTED = "+detector +detector_now +detector_lead +rival -piece +steadiness"
_SEEN = f"{_DETECTED} area +frame +region +region_lead"
_DESCRIBED = """+frame +frame_peak +region +region_now +region_lead +frame_over_name
    +region_over_name +frame_over_everyday +region_over_everyday +over_subject
    +detector +contrast area is_person words vagueness"""
STGRN = Design(
    {
        "person": _SEEN,
        "thing": f"{_SEEN} -writing vagueness",
        "answer": f"{_DETECTED} +region_lead",
        "unread": "+detector +detector_lead -piece +steadiness area +frame +region +region_lead "
        "words vagueness",
        "description": _DESCRIBED,
        "composition": _DESCRIBED.replace("+region_now", ""),
        "partner": "+detector +rival +frame +region "
        "+added +whole words is_person is_listed vagueness",
        "worn": "+region +frame +sentence +detector +whole words area",
        "place": "+frame +added +whole words",
        "colour": "+share +region +frame area fills_zone",
        "relation": "+fit_peak +fit_now detector is_vague is_unsure",
        "motion": "+speed +change is_sideways",
        "stillness": "-speed -change",
    },
    hidden=4,
    steps=900,
    decay=0.025,
)
TRAINING_FREE = Design(
    {
        "person": "+detector",
        "thing": "+detector +region",
        "answer": "+detector",
        "unread": "+frame +region",
        "description": "+frame +region",
        "composition": "+frame +region",
        "partner": "+detector",
        "worn": "+region",
        "place": "+frame",
        "colour": "+share",
        "relation": "+fit_peak +fit_now",
        "motion": "+speed",
        "stillness": "-speed",
    },
    hidden=0,
    steps=600,
    decay=1e-4,
)
DESIGNS = {"stgrn": STGRN, "training-free": TRAINING_FREE}
# What all the true cases of a group count for together, and all its false ones. Most of what is
# searched is false, so false cases count for more.
GROUP_WEIGHTS = {
    "actions": (2.2, 3.8),
    "sentences": (1.0, 1.0),
    "tiled": (0.8, 0.0),
    "captions": (2.6, 5.0),
    "photographs": (1.2, 1.5),
    "things": (1.0, 3.0),
    "wordings": (0.1, 0.3),
    "positions": (0.1, 0.0),
    "events": (0.8, 4.5),
    "nouns": (0.2, 0.4),
    "absent": (0.0, 2.0),
    "strangers": (0.0, 0.8),
    "crowd": (0.5, 4.0),
    "people": (0.7, 0.0),
    "looks": (0.3, 0.6),
    "questions": (0.4, 0.15),
    "unread": (0.3, 0.9),
    "colours": (0.9, 0.8),
    "composed": (0.8, 0.8),
    "worn": (0.6, 0.7),
    "partners": (0.0, 2.0),
    "places": (0.0, 0.6),
    "lists": (0.5, 0.4),
    "frozen": (1.2, 0.8),
    "lettered": (0.0, 1.5),
    "motion": (0.7, 0.6),
    "simulated": (2.0, 2.5),
}
# The same for people who were made small. Views then say little of them, so what views alone can
# judge should stay in doubt, and the rest should not suffer for it.
INSET_WEIGHTS = {
    "sentences": (1.2, 0.6),
    "people": (0.3, 0.0),
    "looks": (0.5, 0.6),
    "questions": (0.3, 0.1),
    "colours": (1.2, 0.8),
    "composed": (2.0, 1.2),
    "worn": (0.5, 0.7),
    "partners": (0.0, 0.3),
}
GROUP_WEIGHTS |= {f"inset {group}": weights for group, weights in INSET_WEIGHTS.items()}
# Of a true case's weight: that its other regions are false, that its box beats its rivals, and
# that its video ranks above those of which the sentence is false.
OTHERS_WEIGHT, CHOICE_WEIGHT, RANK_WEIGHT = 0.5, 3.0, 4.0
SURE_WEIGHT = 20.0  # for each logit by which a sentence that is labelled false passes `_SURE`


class PartModule(nn.Module):
    def __init__(self, features: str, hidden: int, values: Tensor) -> None:
        """`values` [rows, features] set the features' scale."""
        super().__init__()
        signs = [{"+": 1.0, "-": -1.0}.get(name[0], 0.0) for name in features.split()]
        self.names, self.signs = _names(features), torch.tensor(signs)[:, None]
        self.middle, self.spread = values.mean(0), values.std(0).clamp(min=0.02)
        self.raw = nn.Parameter(0.3 * torch.randn(len(signs), 1 + hidden) - 2 * self.signs.abs())
        self.biases = nn.Parameter(torch.cat([torch.ones(1), torch.linspace(-1.5, 1.5, hidden)]))
        self.raw_outputs = nn.Parameter(torch.full((hidden,), -1.0))

    @property
    def weights(self) -> Tensor:
        return torch.where(self.signs == 0, self.raw, self.signs * functional.softplus(self.raw))

    @property
    def outputs(self) -> Tensor:
        return functional.softplus(self.raw_outputs)

    def forward(self, values: Tensor) -> Tensor:
        units = (values - self.middle) / self.spread @ self.weights + self.biases
        return units[..., 0] + units[..., 1:].tanh() @ self.outputs

    def stored(self) -> dict[str, Any]:
        """As `Scorer.of` reads it, for features that are not scaled."""

        def rounded(values: Tensor) -> list[float]:
            return [round(value, 4) for value in values.tolist()]

        weights = self.weights / self.spread[:, None]
        return {
            "weights": dict(zip(self.names, map(rounded, weights), strict=True)),
            "biases": rounded(self.biases - self.middle @ weights),
            "outputs": rounded(self.outputs),
        }


class Batch:
    """Bags padded to `ROWS`, with their parts stacked by kind."""

    def __init__(self, bags: Sequence[Bag], design: Design) -> None:
        self.true, self.false, self.rivals = (
            torch.from_numpy(np.stack([_padded(getattr(bag, side)) for bag in bags]))
            for side in ("true", "false", "rivals")
        )
        self.is_boxed = torch.tensor([bag.is_boxed for bag in bags])
        self.is_labelled = torch.tensor([bag.group not in ("simulated", "motion") for bag in bags])
        searches = np.array([_search(bag) for bag in bags])
        is_true = self.true.any(1)
        self.true_bags = is_true.nonzero()[:, 0]
        self.beaten = torch.from_numpy(searches[is_true.numpy(), None] == searches) & ~is_true
        self.parts: dict[Kind, tuple[Tensor, Tensor, Tensor]] = {}
        for kind, features in design.features.items():
            if own := [(n, p) for n, bag in enumerate(bags) for p in bag.parts if p.kind == kind]:
                names = _names(features)
                values = [_padded(p.values[:, list(map(p.names.index, names))]) for _, p in own]
                self.parts[kind] = (
                    torch.tensor([number for number, _ in own]),
                    torch.tensor([[-1.0 if part.is_denied else 1.0] for _, part in own]),
                    torch.from_numpy(np.stack(values)),
                )

    def log_probabilities(self, modules: Mapping[Kind, PartModule]) -> Tensor:
        total = torch.zeros(self.true.shape)
        for kind, (bags, signs, values) in self.parts.items():
            total = total.index_add(0, bags, functional.logsigmoid(signs * modules[kind](values)))
        return total.clamp(max=-1e-6)

    def losses(self, modules: Mapping[Kind, PartModule]) -> Tensor:
        """[bags]."""
        logs = self.log_probabilities(modules)
        logits, has_true = logs - torch.log(-torch.expm1(logs)), self.true.any(1)
        true, false, rival = (
            logits.masked_fill(~side, _MASKED).amax(1)
            for side in (self.true, self.false, self.rivals)
        )
        each = -(logs * self.true).sum(1) / self.true.sum(1).clamp(min=1)
        missed = torch.where(self.is_boxed, each, functional.softplus(-true)) * has_true
        alarm = functional.softplus(false) + SURE_WEIGHT * self.is_labelled * (false - _SURE).relu()
        alarm = alarm * torch.where(has_true, OTHERS_WEIGHT, 1.0)
        ahead = false.masked_fill(~self.beaten, _MASKED).logsumexp(1) - true[self.true_bags]
        own = missed + alarm + CHOICE_WEIGHT * functional.softplus(rival - true) * has_true
        return own.index_add(0, self.true_bags, RANK_WEIGHT * functional.softplus(ahead))


def fit_modules(bags: Sequence[Bag], design: Design) -> dict[Kind, PartModule]:
    torch.manual_seed(0)
    count, by_search = len(bags) // _BATCH + 1, defaultdict(list)
    for bag in bags:
        by_search[_search(bag) % count].append(bag)
    chunks = list(by_search.values())
    counts = Counter(map(_side, bags))
    batches = [Batch(chunk, design) for chunk in chunks]
    weights = [
        torch.tensor(
            [GROUP_WEIGHTS[g][is_false] / counts[g, is_false] for g, is_false in map(_side, c)]
        )
        for c in chunks
    ]
    modules = {
        kind: PartModule(
            features,
            design.hidden,
            torch.cat([b.parts[kind][2][:, 0] for b in batches if kind in b.parts]),
        )
        for kind, features in design.features.items()
        if any(kind in batch.parts for batch in batches)
    }
    optimiser = torch.optim.Adam([p for m in modules.values() for p in m.parameters()], fused=True)
    for step in range(design.steps):
        number = step % len(batches)
        size = sum(m.weights.square().sum() + m.outputs.square().sum() for m in modules.values())
        loss = (
            len(batches) * weights[number] @ batches[number].losses(modules) + design.decay * size
        )
        optimiser.param_groups[0]["lr"] = _RATE * min(1, 2 * (1 - step / design.steps))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return modules


def fit_scorer(bags: Sequence[Bag], design: Design) -> dict[Kind, dict[str, Any]]:
    return {kind: module.stored() for kind, module in fit_modules(bags, design).items()}


def _search(bag: Bag) -> int:
    """Bags that have one number are ranked against each other."""
    key = bag.case.sentence if bag.case and bag.group != "motion" else bag.parts[0].values.tobytes()
    return zlib.crc32(repr((bag.group, key)).encode())


def _side(bag: Bag) -> tuple[str, bool]:
    return bag.group, not (bag.is_boxed or bag.true.any())


def _names(features: str) -> list[str]:
    return [name.lstrip("+-") for name in features.split()]


def _padded(values: np.ndarray) -> np.ndarray:
    padded = np.zeros((ROWS, *values.shape[1:]), values.dtype)
    padded[: len(values)] = values
    return padded
