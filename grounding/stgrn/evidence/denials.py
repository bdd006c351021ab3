"""How likely it is that what a sentence denies is true of each region."""

from math import prod

import numpy as np

from grounding.geometry import Floats, sigmoid
from grounding.language.lexicon import WORN_ON
from grounding.language.meaning import Layout, is_geometric, layout_of
from grounding.stgrn.evidence.encoded import EncodedDenial, EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.parts import colour_parts, thing_part
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.evidence.scorer import Scorer
from grounding.stgrn.evidence.views import ViewLogits

_VIEW_MARGIN = 1.5  # logits that the denied words must add to the sentence's view, at even odds
_NAME_MARGIN, _NAME_SHARPNESS = 0.7, 4.0  # logits that a name may trail a region's best name by


def denied_probability(
    matcher: Matcher,
    sentence: EncodedSentence,
    encoded: EncodedDenial,
    affirmed: ViewLogits,
    scorer: Scorer,
    *,
    is_scene: bool,
) -> Floats:
    """[N, K]. `is_scene` says that the target has no box of its own, so all the frame counts."""
    graph, denial, denied = matcher.graph, encoded.denial, matcher.views(encoded.view)
    by_views = sigmoid(denied.mean - affirmed.mean - _VIEW_MARGIN)
    if denial.relation is None or encoded.thing is None:
        return by_views
    if denial.kind == "identity":
        match, _ = matcher.phrase(encoded.thing)
        lead = match.rival + np.minimum(match.contrast, 0) + np.minimum(match.colour, 0)
        by_name = sigmoid(_NAME_SHARPNESS * (track_mean(graph, lead) + _NAME_MARGIN))
        # The detector knows that a referee is a person, but not which person is a referee.
        return by_name * sigmoid(denied.region - affirmed.region + _VIEW_MARGIN)
    partner = matcher.partner(encoded.thing)
    parts = thing_part(matcher, sentence, encoded.thing), *colour_parts(matcher, encoded.thing)
    is_there = prod(map(scorer.probability, parts), start=np.ones_like(by_views))
    if denial.kind == "relation":
        if not any(map(is_geometric, denial.relation.words)):
            return np.minimum(by_views, partner.probability(is_there, Layout.NEAR))
        return partner.probability(is_there, layout_of(denial.relation))
    if is_scene:
        return partner.probability(is_there, None)
    if encoded.thing.phrase.head in WORN_ON:  # most clothes get no region of their own
        return np.maximum(by_views, partner.probability(is_there, Layout.TOUCHING))
    return partner.probability(is_there, Layout.NEAR)
