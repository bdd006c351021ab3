"""Whether a clause's target is there: the logit of the score, before the constraints."""

from collections.abc import Sequence

import numpy as np

from grounding.geometry import Floats, area
from grounding.kinds import KINDS
from grounding.stgrn.evidence.calibration import DETECTOR_THRESHOLD, stack_terms
from grounding.stgrn.evidence.clauses import ClauseMatch
from grounding.stgrn.evidence.encoding import Vector
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.views import ViewLogits

_TINY_AREA = 0.005  # of the picture: one of a view's patches
_UNDECIDED_VIEW = -10.0  # with this logit, the score turns near the detector's own threshold
PARTNER_RANGE = (-6.0, 0.0)
# With no views, set by hand: a bias, the logit that a partner must reach, and what share of its
# shortfall counts in a question.
_DETECTOR_BIAS, _SEEN_PARTNER, _UNSEEN_IN_QUESTION = 0.25, -1.0, 0.7


def presence_terms(
    matcher: Matcher, match: ClauseMatch, views: ViewLogits, anyone: Sequence[Vector]
) -> Floats:
    """[N, K, terms], for the weights of `calibration`."""
    graph, parse, region = matcher.graph, match.encoded.clause.parse, views.region
    if not (parse.target or parse.target_is_subject):  # the words are all about the other thing
        region = np.broadcast_to(region.max(1, keepdims=True), region.shape)
    plain = np.max([v.mean for text in anyone if (v := matcher.views(text))], 0)
    # Views can hardly see a tiny thing, so their missing it leaves the answer to the detector.
    least = np.where(area(graph.regions.boxes_xyxy) < _TINY_AREA, _UNDECIDED_VIEW, -np.inf)
    is_person = graph.regions.kinds.argmax(-1) == KINDS.index("person")
    least_sure = min((float(partner.presence.max()) for partner in match.partners), default=0.0)
    return stack_terms(
        match.identity if match.is_read and not match.is_place else None,
        np.maximum(views.frame, least),
        np.maximum(region, least),
        anyone=np.minimum(views.mean - plain, 0) * is_person,
        action=match.encoded.meaning.is_action * is_person,
        partner=float(np.clip(least_sure, *PARTNER_RANGE)),
    )


def presence_without_views(match: ClauseMatch) -> Floats:
    """For a bundle that has no SigLIP 2."""
    unseen = sum(min(p.identity.max() - _SEEN_PARTNER, 0) for p in match.partners[:1])
    unseen *= 1.0 if match.encoded.target else _UNSEEN_IN_QUESTION
    return match.identity - DETECTOR_THRESHOLD + _DETECTOR_BIAS + match.target.level + unseen
