"""The fitted model that turns a few named terms into the logit of a tube's score.

`python -m benchmarks.calibrate` writes its file, with what it was fitted on and how well it did.
"""

import hashlib
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import numpy as np

from grounding.geometry import Floats
from grounding.kinds import KINDS

CALIBRATION_FILE = Path(__file__).parents[2] / "data" / "calibration.json"
TERMS = {
    "bias": "1, which sets the threshold",
    "detector": "The detector's logit for the target, along its track",
    "frame": "SigLIP 2's logit for the sentence on the whole frame",
    "region": "The same on the region",
    "anyone": 'On a person, how far the sentence trails "a man", "a woman" or "a child"',
    "action": "On a person, 1 if the sentence is about what they do",
    "partner": "How far the least sure other thing is from being found, as a negative number",
}
_DETECTOR_RANGE = (-5.0, 1.0)  # below it the detector only does not know the word
_VIEW_RANGE = (-16.0, None)  # below it all mismatches are alike
_PARTNER_RANGE = (-6.0, 0.0)
DETECTOR_THRESHOLD = -2.5  # the logit at which, by the detector alone, a thing is as likely as not
_TERMS_VERSION = 1  # raise it with any other change of code that moves the scores' scale


@cache
def fitted_weights() -> Floats:
    weights = json.loads(CALIBRATION_FILE.read_text())["weights"]
    return np.array([weights[name] for name in TERMS], np.float32)


def calibration_hash() -> str:
    """Of all outside a bundle that decides the scale of a score."""
    ranges = _DETECTOR_RANGE, _VIEW_RANGE, _PARTNER_RANGE
    scale = [_TERMS_VERSION, list(TERMS), fitted_weights().tolist(), ranges, DETECTOR_THRESHOLD]
    return hashlib.sha256(json.dumps(scale).encode()).hexdigest()[:12]


def stack_terms(
    detector: Floats | None, frame: Floats, region: Floats, **others: Floats | float
) -> Floats:
    """[N, K, terms]. Those not given are 0, and a detector that has nothing to say is undecided."""
    values: Mapping[str, Floats | float] = {
        "bias": 1.0,
        "detector": DETECTOR_THRESHOLD if detector is None else np.clip(detector, *_DETECTOR_RANGE),
        "frame": np.clip(frame, *_VIEW_RANGE),
        "region": np.clip(region, *_VIEW_RANGE),
        **others,
    }
    terms = np.empty((*region.shape, len(TERMS)), np.float32)
    for column, name in enumerate(TERMS):
        terms[..., column] = values.get(name, 0)
    return terms


def clause_terms(
    detector: Floats | None,
    frame: Floats,
    region: Floats,
    *,
    kinds: Floats,
    is_action: bool,
    over_anyone: Floats,
    partner: Floats | float,
) -> Floats:
    """All the terms of a clause, for a window's regions or for the rows of a search's first stage.

    `over_anyone` is the clause's lead over the plain words for people, and `partner` the logit of
    the least sure other thing.
    """
    is_person = kinds.argmax(-1) == KINDS.index("person")
    return stack_terms(
        detector,
        frame,
        region,
        anyone=np.minimum(over_anyone, 0) * is_person,
        action=is_action * is_person,
        partner=np.clip(partner, *_PARTNER_RANGE),
    )
