"""What can rule an answer out, however well views match. It multiplies the score."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from grounding.geometry import Floats, at_least, sigmoid
from grounding.language.meaning import Layout
from grounding.language.values import Count
from grounding.stgrn.evidence.calibration import DETECTOR_THRESHOLD
from grounding.stgrn.evidence.clauses import ClauseMatch
from grounding.stgrn.evidence.colours import not_denied_colour
from grounding.stgrn.evidence.denials import denied_probability
from grounding.stgrn.evidence.instances import count_probability, side_probability
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.graph.linking import Graph

# All were set by hand. A floor is the probability that is left where the constraint fails.
_LISTED_FLOOR = 0.25  # "a cat and a dog" with no dog
_RELATION_FLOOR, _FAILS_BELOW, _FAIL_SHARPNESS = 0.4, 0.17, 40.0
_COUNTABLE = -1.5  # the detector's logit from which it sees things well enough to count them
# A region is of the target's kind if it passes the detector's threshold, or trails the best region
# by no more than this many logits.
_KIND_SLACK, _KIND_SHARPNESS = 1.5, 4.0
_SURE = 0.9  # above this, what doubt is left is noise, which must not reorder the best hits
_LEAST_PROBABILITY = 1e-4


def logic_probability(matcher: Matcher, match: ClauseMatch) -> Floats:
    """[N, K], 0 to 1."""
    product = prod(_probabilities(matcher, match), start=np.ones_like(match.identity))
    return np.clip(product / _SURE, _LEAST_PROBABILITY, 1)


def highest_probability(graph: Graph, match: ClauseMatch) -> Floats:
    """What `logic_probability` would be if every constraint held."""
    return np.clip(_is_of_the_kind(graph, match) / _SURE, _LEAST_PROBABILITY, 1)


def _probabilities(matcher: Matcher, match: ClauseMatch) -> Iterator[Floats]:
    clause, layout = match.encoded.clause, match.encoded.meaning.layout
    graph, target = matcher.graph, clause.parse.target
    is_scene = match.is_place or clause.is_anything or match.identity.max() <= DETECTOR_THRESHOLD
    yield _is_of_the_kind(graph, match)
    for denial in match.encoded.denials:
        yield 1 - denied_probability(matcher, denial, match.views, is_scene=bool(is_scene))
    if target:
        yield track_mean(graph, not_denied_colour(graph.regions, target))
    if clause.position and clause.position.is_side:
        yield side_probability(graph, match.identity, clause.position)
    # Views cannot see how things lie, so they must not outweigh a relation that plainly fails.
    if match.main_partner and layout is not Layout.NEAR and not match.is_place:
        holds = match.main_partner.holds(layout)
        yield at_least(_RELATION_FLOOR, sigmoid(_FAIL_SHARPNESS * (holds - _FAILS_BELOW)))
    counted = [(target, match.identity)]
    for relation, partner in zip(clause.parse.relations, match.partners, strict=True):
        counted.append((relation.partner, partner.identity))
        if not relation.words:
            yield at_least(_LISTED_FLOOR, partner.probability(None))
    for phrase, logits in counted:
        # What the detector does not see well, it cannot count. Views still read the number.
        if phrase and phrase.count != Count() and logits.max() > _COUNTABLE:
            yield count_probability(graph, logits, phrase.count)


def _is_of_the_kind(graph: Graph, match: ClauseMatch) -> Floats:
    """A frame's view speaks for all of its regions, and must not make a hit of any but these."""
    if not match.is_read:
        logits = track_mean(graph, match.views.region)
        return sigmoid(_KIND_SHARPNESS * (logits - logits.max(1, keepdims=True) + _KIND_SLACK))
    zeros = np.zeros_like(match.identity)
    logits = replace(match.target, colour=zeros, description=zeros, contrast=zeros).pooled(graph)
    # Where the detector is only guessing, each frame has its own best guess.
    best = logits.max() if logits.max() > DETECTOR_THRESHOLD else logits.max(1, keepdims=True)
    return sigmoid(_KIND_SHARPNESS * (logits - np.minimum(best - _KIND_SLACK, DETECTOR_THRESHOLD)))
