"""Whether a clause's target is there: the logit of the score, before the constraints."""

from collections.abc import Sequence

import numpy as np

from grounding.geometry import Floats, area
from grounding.stgrn.evidence.calibration import clause_terms
from grounding.stgrn.evidence.clauses import ClauseMatch
from grounding.stgrn.evidence.encoding import Vector
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.views import ViewLogits

_TINY_AREA = 0.005  # of the picture: one of a view's patches
_UNDECIDED_VIEW = -10.0  # with this logit, the score turns near the detector's own threshold


def presence_terms(
    matcher: Matcher, match: ClauseMatch, views: ViewLogits, anyone: Sequence[Vector]
) -> Floats:
    """[N, K, terms], for the weights of `calibration`."""
    graph, parse, region = matcher.graph, match.encoded.clause.parse, views.region
    if not (parse.target or parse.target_is_subject):  # the words are all about the other thing
        region = np.broadcast_to(region.max(1, keepdims=True), region.shape)
    plain = np.max([matcher.views(text).mean for text in anyone], 0)
    # Views can hardly see a tiny thing, so their missing it leaves the answer to the detector.
    least = np.where(area(graph.regions.boxes_xyxy) < _TINY_AREA, _UNDECIDED_VIEW, -np.inf)
    least_sure = min((float(partner.presence.max()) for partner in match.partners), default=0.0)
    return clause_terms(
        match.identity if match.is_read and not match.is_place else None,
        np.maximum(views.frame, least),
        np.maximum(region, least),
        over_anyone=views.mean - plain,
        kinds=graph.regions.kinds,
        is_action=match.encoded.meaning.is_action,
        partner=least_sure,
    )
