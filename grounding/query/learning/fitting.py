"""The one learner: a logistic regression that starts at the model's own logits.

Corrections fit it when a sentence is asked, and fine-tuning stores it as a score head. Each weight
has a Gaussian prior at zero, so a few labels move a sentence a little and many move it far.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.geometry import Floats, sigmoid
from grounding.stgrn.evidence.adapter import Adapter, Features

# Labels of one kind cannot show where the other kind begins, so they are trusted less.
_ONE_KIND_SHARE = 0.55  # of each spread
_MOST_WEIGHT = 10.0  # of a label of the rarer kind, and of all together if there is one kind


@dataclass(frozen=True, slots=True)
class Prior:
    """Standard deviations, in logits for each unit of a feature. 0 leaves a feature out.

    Larger ones learn faster, and learn more of what the labelled videos only happen to share.
    """

    bias: float
    view: float
    thing: float = 0.0
    change: float = 0.0


# Chosen on the archive set; `benchmarks/corrections.py` measures it.
CORRECTIONS_PRIOR = Prior(bias=0.85, view=2.8, thing=3.0, change=20.0)


@dataclass(frozen=True, slots=True)
class Example:
    is_right: bool
    logit: float  # of the model's score
    features: Features

    def adapted_logit(self, adapter: Adapter) -> float:
        frame, region, thing, change = self.features
        added = frame @ adapter.frame + region @ adapter.region + change[0] * adapter.change
        added += 0 if adapter.thing is None else thing @ adapter.thing
        return self.logit + adapter.bias + float(added)


def fit(
    examples: Sequence[Example], prior: Prior = CORRECTIONS_PRIOR, counts: Floats | None = None
) -> Adapter:
    """`counts` says what each example counts for; by default, 1."""
    from scipy.optimize import minimize  # slow to import

    counts = np.ones(len(examples)) if counts is None else counts
    is_right = np.array([example.is_right for example in examples])
    logits = np.array([example.logit for example in examples])
    features = np.array([np.concatenate(example.features) for example in examples], float)
    widths = [len(feature) for feature in examples[0].features]
    spreads = np.repeat([prior.view, prior.view, prior.thing, prior.change], widths)
    spreads = np.append(spreads, prior.bias)
    right, wrong = counts[is_right].sum(), counts[~is_right].sum()
    # Each kind counts the same: which hits get judged says little of how common the thing is.
    of_a_kind = min((right + wrong) / 2, _MOST_WEIGHT * min(right, wrong))
    if not of_a_kind:
        spreads, of_a_kind = _ONE_KIND_SHARE * spreads, min(right + wrong, _MOST_WEIGHT)
    shares = counts * of_a_kind / np.where(is_right, right, wrong)
    middle = np.average(features, 0, counts)
    inputs = np.column_stack([features - middle, np.ones(len(features))]) * spreads

    def loss(weights: Floats) -> tuple[float, Floats]:
        adapted = logits + inputs @ weights
        value = shares @ (np.logaddexp(0, adapted) - is_right * adapted) + weights @ weights / 2
        return value, (shares * (sigmoid(adapted) - is_right)) @ inputs + weights

    options = {"ftol": 1e-14, "gtol": 1e-8}
    best = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options=options)
    weights, (bias,) = np.split(best.x * spreads, [-1])
    frame, region, thing, (change,) = np.split(weights.astype(np.float32), np.cumsum(widths)[:-1])
    bias -= weights @ middle
    return Adapter(float(bias), frame, region, thing if prior.thing else None, float(change))
