"""One clause's phrases and texts, each matched against a window."""

from dataclasses import dataclass

import numpy as np

from grounding.geometry import Floats
from grounding.kinds import KINDS
from grounding.language.lexicon import PLACES
from grounding.stgrn.evidence.encoded import EncodedClause
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.phrases import Match, match_kinds
from grounding.stgrn.evidence.relations import Partner
from grounding.stgrn.evidence.views import ViewLogits

_SELF_MARGIN = 0.5  # logits: a region this close to the best partner is the partner, not the answer


@dataclass(frozen=True, slots=True)
class ClauseMatch:
    encoded: EncodedClause
    target: Match
    identity: Floats  # [N, K]: the target's pooled logit
    partners: list[Partner]  # one for each relation
    views: ViewLogits  # of the whole clause
    subject: ViewLogits  # of the target's own words
    is_read: bool  # false where only views can read it, and any region may be the target
    is_place: bool  # the target has no box of its own, so geometry says nothing of it

    @property
    def main_partner(self) -> Partner | None:
        return self.partners[0] if self.encoded.clause.parse.partner else None


def match_clause(matcher: Matcher, encoded: EncodedClause, *, is_english: bool) -> ClauseMatch:
    graph, parse, views = matcher.graph, encoded.clause.parse, matcher.views(encoded.view)
    is_place = parse.target is not None and parse.target.head in PLACES
    if encoded.target and is_english:
        target, identity = matcher.phrase(encoded.target)
    else:
        target = match_kinds(graph.regions, encoded.meaning.answer_kinds or KINDS)
        identity = target.pooled(graph)
    partners = [
        matcher.partner(phrase, target_is_subject=relation.target_is_subject)
        for relation, phrase in zip(parse.relations, encoded.partners, strict=True)
    ]
    if parse.partner and not parse.target:  # what is behind the bicycle is not the bicycle
        lead = partners[0].identity - partners[0].identity.max()
        identity = identity - np.exp(np.minimum(lead + _SELF_MARGIN, 0))
    subject = matcher.views(encoded.subject)
    return ClauseMatch(encoded, target, identity, partners, views, subject, is_english, is_place)
