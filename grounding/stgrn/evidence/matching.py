"""The evidence: all that the two models, geometry and logic say of a sentence in a window."""

from dataclasses import dataclass, fields, replace
from functools import reduce
from math import prod

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, logit, sigmoid
from grounding.language.meaning import Layout
from grounding.stgrn.evidence.clauses import match_clause
from grounding.stgrn.evidence.encoded import EncodedClause, EncodedSentence
from grounding.stgrn.evidence.logic import logical_parts
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.parts import further_parts, main_parts
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.evidence.scorer import Kind, Scorer
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.values import PartMap

_TAUGHT_WEIGHT = 0.5  # of what verdicts have taught, in choosing among regions
# A track shows one thing throughout, so what the other parts gain or lose along it is noise.
_TIMED = ("description", "composition", "unread", "relation", "motion", "stillness")
_RULED_OUT = 1e-6  # the least `logic`, which is that of a wrong hit


@dataclass(frozen=True, slots=True)
class Evidence:
    """[N, K] each, in logits unless a range is given. Pooled values are means over a track."""

    # The target, as in `Match`.
    noun: Floats
    description: Floats
    contrast: Floats
    colour: Floats
    rival: Floats
    identity: Floats  # those five, pooled
    # The main relation. With none, these are 0.
    partner: Floats  # pooled: the region is the relation's other side
    relation: Floats  # 0 to 1: it lies as the relation says against a likely partner
    contact: Floats  # 0 to 1: it touches a likely partner, whatever the relation
    nearness: Floats  # 0 to 1: it is near one
    # Products of some parts' probabilities. Each is 1 where the sentence has no such part.
    holds: Floats  # the relations
    motion: Floats
    described: Floats  # the whole text
    logic: Floats  # denials, counts and positions
    view: Floats  # the whole text's logit on the region and its frame
    presence: Floats  # of the product of all the learned parts
    timing: Floats  # of the product of those that come and go along a track
    added: Floats  # what verdicts add to `presence`, for the score
    taught: Floats  # what they add in choosing among regions
    parts: tuple[PartMap, ...]

    @property
    def probability(self) -> Floats:
        return sigmoid(self.presence.astype(np.float64)) * self.logic


def compute_evidence(matcher: Matcher, sentence: EncodedSentence, scorer: Scorer) -> Evidence:
    """Each track takes the alternative that it fits best."""

    def better(first: Evidence, second: Evidence) -> Evidence:
        a, b = (track_mean(matcher.graph, np.log(e.probability)) for e in (first, second))
        return _where(a >= b, first, second)

    choices = (_in_any_light(matcher, sentence, c, scorer) for c in sentence.alternatives)
    return _corrected(matcher.graph, sentence, reduce(better, choices))


def best_case(matcher: Matcher, sentence: EncodedSentence, scorer: Scorer) -> Floats:
    """[N, K]: the score by the main parts alone, which the others can only lower.

    It takes a small part of the time of the whole evidence.
    """
    best = np.zeros(matcher.graph.part.shape)
    for clause in sentence.clauses if matcher.has_monochrome else sentence.alternatives:
        match = match_clause(matcher, clause, is_english=sentence.is_english)
        parts = main_parts(matcher, sentence, match)
        best = np.maximum(best, prod(map(scorer.probability, parts)))
    return (
        sigmoid(logit(best) + sentence.adapter.logits(matcher.graph)) if sentence.adapter else best
    )


def _corrected(graph: Graph, sentence: EncodedSentence, evidence: Evidence) -> Evidence:
    """A wrong hit is denied like any other thing, so that the next best object takes its place."""
    if adapter := sentence.adapter:
        # Looks tell which thing is meant, but not who acts: on the archive set, choosing actors by
        # them, or anything by its change, raised false alarms.
        weight = 0 if sentence.meaning.is_action else _TAUGHT_WEIGHT
        looks = adapter.of_looks(graph)
        evidence = replace(
            evidence,
            taught=weight * track_mean(graph, looks),
            added=looks + adapter.of_context(graph),
        )
    for extent in sentence.ruled_out:
        if (held := extent.holds(graph.regions.times_s, graph.regions.boxes_xyxy)).any():
            evidence = replace(evidence, logic=np.where(held, _RULED_OUT, evidence.logic))
    return evidence


def _in_any_light(
    matcher: Matcher, sentence: EncodedSentence, encoded: EncodedClause, scorer: Scorer
) -> Evidence:
    """A frame with no colour is asked the clause without its colours, which are not judged."""
    if encoded.colourless is None or not (grey := matcher.monochrome).any():
        return _of_clause(matcher, sentence, encoded, scorer)
    plain = _of_clause(matcher, sentence, encoded.colourless, scorer)
    unknown, everywhere = np.full_like(plain.logic, np.nan), np.ones(plain.logic.shape, bool)
    colours = [colour.text for phrase in encoded.phrases for colour in phrase.colours]
    unjudged = (PartMap(text, unknown, everywhere) for text in colours or ["colour"])
    plain = replace(plain, parts=(*plain.parts, *unjudged))
    if grey.all():
        return plain
    return _where(grey[:, None], plain, _of_clause(matcher, sentence, encoded, scorer))


def _where(mask: NDArray[np.bool_], first: Evidence, second: Evidence) -> Evidence:
    arrays = {
        f.name: np.where(mask, getattr(first, f.name), getattr(second, f.name))
        for f in fields(Evidence)
        if f.name != "parts"
    }
    sides = ((first, mask), (second, ~mask))
    parts = (p._replace(is_asked=p.is_asked & own) for side, own in sides for p in side.parts)
    return Evidence(**arrays, parts=tuple(parts))


def _of_clause(
    matcher: Matcher, sentence: EncodedSentence, encoded: EncodedClause, scorer: Scorer
) -> Evidence:
    zeros = np.zeros_like(matcher.graph.part)
    match = match_clause(matcher, encoded, is_english=sentence.is_english)
    target, main = match.target, match.main_partner
    parts = [*main_parts(matcher, sentence, match), *further_parts(matcher, sentence, match)]
    learned = [(part, scorer.probability(part)) for part in parts]
    logical = list(logical_parts(matcher, sentence, match, scorer))
    changing = [p for part, p in learned if part.kind in _TIMED or part.features.get("is_listed")]

    def product(*kinds: Kind) -> Floats:
        chosen = (values for part, values in learned if part.kind in kinds or not kinds)
        return prod(chosen, start=zeros + 1)

    named: dict[str, Floats] = {}  # "a red car" is both a whole text and a colour
    for text, values in (*((part.text, values) for part, values in learned), *logical):
        named[text] = named.get(text, zeros + 1) * values
    return Evidence(
        noun=target.noun,
        description=target.description,
        contrast=target.contrast,
        colour=target.colour,
        rival=target.rival,
        identity=match.identity,
        partner=main.identity if main else zeros,
        relation=main.fit(encoded.meaning.layout) if main else zeros,
        contact=main.fit(Layout.TOUCHING) if main else zeros,
        nearness=main.fit(Layout.NEAR) if main else zeros,
        holds=product("relation"),
        motion=product("motion", "stillness"),
        described=product("description", "composition"),
        logic=np.maximum(prod((values for _, values in logical), start=zeros + 1), _RULED_OUT),
        view=match.views.mean,
        presence=logit(product()).astype(np.float32),
        timing=logit(prod(changing, start=zeros + 1) if changing else product()),
        taught=zeros,
        added=zeros,
        parts=tuple(PartMap(text, p.astype(np.float16), zeros == 0) for text, p in named.items()),
    )
