"""From judged hits to an adaptation: a logistic regression that starts at the model's own logits.

Each weight has a Gaussian prior at zero, so a few verdicts move a sentence a little and many move
it far. The constants were chosen on the archive set; `benchmarks/corrections.py` measures them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.geometry import Floats, sigmoid
from grounding.stgrn.evidence.adaptation import Adaptation, Traits

# The priors' standard deviations, in logits for each unit of a trait. Larger ones learn faster, and
# learn more of what the judged videos only happen to share.
_BIAS_SPREAD = 0.85
_SPREADS = {"frame": 2.8, "region": 2.8, "thing": 3.0, "change": 50.0}
# Verdicts of one kind cannot show where the other kind begins, so they are trusted less.
_ONE_KIND_SHARE = 0.55  # of each spread
_MOST_WEIGHT = 10.0  # of a verdict of the rarer kind, and of all together if there is one kind


@dataclass(frozen=True, slots=True)
class Example:
    is_right: bool
    logit: float  # of the model's score
    traits: Traits


def fit(examples: Sequence[Example]) -> Adaptation:
    from scipy.optimize import minimize  # slow to import

    is_right = np.array([example.is_right for example in examples])
    logits = np.array([example.logit for example in examples])
    traits = np.array([np.concatenate(example.traits) for example in examples], float)
    widths = [len(trait) for trait in examples[0].traits]
    spreads = np.append(np.repeat([_SPREADS[n] for n in Traits._fields], widths), _BIAS_SPREAD)
    rarer = min(is_right.sum(), (~is_right).sum())
    # Each kind counts the same: which hits get judged says little of how common the thing is.
    of_a_kind = min(len(examples) / 2, _MOST_WEIGHT * rarer)
    if not rarer:
        spreads, of_a_kind = _ONE_KIND_SHARE * spreads, min(len(examples), _MOST_WEIGHT)
    shares = of_a_kind / np.where(is_right, is_right.sum(), (~is_right).sum())
    middle = traits.mean(0)
    inputs = np.column_stack([traits - middle, np.ones(len(traits))]) * spreads

    def loss(weights: Floats) -> tuple[float, Floats]:
        adapted = logits + inputs @ weights
        value = shares @ (np.logaddexp(0, adapted) - is_right * adapted) + weights @ weights / 2
        return value, (shares * (sigmoid(adapted) - is_right)) @ inputs + weights

    options = {"ftol": 1e-14, "gtol": 1e-8}
    best = minimize(loss, np.zeros(len(spreads)), jac=True, method="L-BFGS-B", options=options)
    weights, bias = np.split(best.x * spreads, [-1])
    parts = np.split(weights.astype(np.float32), np.cumsum(widths)[:-1])
    return Adaptation(Traits(*parts), float(bias[0] - weights @ middle))
