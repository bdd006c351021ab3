"""The parts that logic judges: denials, counts, positions and that "what" is no person."""

from collections.abc import Iterator

import numpy as np

from grounding.geometry import Floats
from grounding.kinds import KINDS
from grounding.language.values import Count
from grounding.stgrn.evidence.clauses import ClauseMatch
from grounding.stgrn.evidence.denials import denied_probability
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.instances import (
    count_probability,
    position_penalty,
    side_probability,
)
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.evidence.scorer import Scorer

# The detector's logits from which a thing has a box of its own, and from which it can be counted.
_BOXED, _COUNTABLE = -2.5, -1.5


def logical_parts(
    matcher: Matcher, sentence: EncodedSentence, match: ClauseMatch, scorer: Scorer
) -> Iterator[tuple[str, Floats]]:
    """Each one's words, and the probability that it holds of each region."""
    clause, graph, parse = match.encoded.clause, matcher.graph, match.encoded.clause.parse
    is_scene = match.is_place or clause.is_anything or bool(match.identity.max() <= _BOXED)
    for encoded in match.encoded.denials:
        is_true = denied_probability(
            matcher, sentence, encoded, match.views, scorer, is_scene=is_scene
        )
        yield f"not {encoded.denial.words}", 1 - is_true
    if match.is_read and parse.asks == "what":
        odds = np.exp(graph.regions.kinds - graph.regions.objectness[..., None])
        is_person = odds[..., KINDS.index("person")] / odds.sum(-1)
        yield parse.queried_word, 1 - track_mean(graph, is_person)
    if position := clause.position:
        penalty = position_penalty(graph, match.identity, position)
        placed = np.exp(penalty - penalty.max(1, keepdims=True))  # one of them is the leftmost
        if position.is_side:
            placed = placed * side_probability(graph, match.identity, position)
        yield position.order, placed
    counted = [(parse.target, match.identity)]
    counted += [
        (r.partner, p.identity) for r, p in zip(parse.relations, match.partners, strict=True)
    ]
    for phrase, logits in counted:
        # What the detector does not see well, it cannot count. Views still read the number.
        if phrase and phrase.count != Count() and logits.max() > _COUNTABLE:
            # "Two people fighting" says nothing of those who only watch.
            is_of_all = phrase is not parse.target or not any(t.is_verb for t in parse.tokens)
            count = Count(phrase.count.least, phrase.count.exact and is_of_all)
            words = f"{count.least}{'' if count.exact else ' or more'} {phrase.head}"
            yield words, count_probability(graph, logits, count)
