"""The evidence: all that the two models, geometry and logic say of a sentence in a window."""

from dataclasses import dataclass, fields, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, sigmoid
from grounding.language.meaning import Layout, layout_of
from grounding.language.values import UNSURE_RELATION
from grounding.stgrn.evidence.calibration import fitted_weights
from grounding.stgrn.evidence.clauses import ClauseMatch, match_clause
from grounding.stgrn.evidence.encoding import EncodedClause, EncodedSentence
from grounding.stgrn.evidence.instances import position_penalty
from grounding.stgrn.evidence.logic import highest_probability, logic_probability
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.evidence.presence import presence_terms
from grounding.stgrn.evidence.relations import motion_fit
from grounding.stgrn.graph.linking import Graph

# In logits, and set by hand. The score's own weights are fitted: see `calibration`.
_VIEW_WEIGHT = 0.25  # of views against the detector, in telling look-alikes apart
_FOREIGN_VIEW_WEIGHT = 1.0  # the same where the detector cannot read the sentence
_ACTION_DROP, _ACTION_SHARPNESS = 1.5, 3.0  # an action ends where its view falls this far at least
_ANYTHING = 3.0  # of a sentence that only denies, before its denials are judged
_TAUGHT_WEIGHT = 0.5  # of what verdicts have taught, in choosing among regions
_RULED_OUT = 1e-6  # the `logic` of a wrong hit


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
    partner_seen: Floats  # the best of `partner`, the same for every region
    relation: Floats  # 0 to 1: it lies as the relation says against a likely partner
    contact: Floats  # 0 to 1: it touches a likely partner, whatever the relation
    nearness: Floats  # 0 to 1: it is near one
    # Every constraint. Each is 1 or 0, and so does nothing, where the sentence has no such one.
    holds: Floats  # 0 to 1: all the relations hold, as far as their partners are seen
    motion: Floats  # 0 to 1: it moves as the sentence says
    acting: Floats  # 0 to 1: views say that this is when the action holds
    logic: Floats  # 0 to 1: no denial is true, the counts are right, and listed things are there
    position: Floats  # at most 0: it is not the one at the place that was asked for
    view: Floats  # what views add to `identity` in choosing among regions
    presence: Floats  # the target is there, before the constraints
    terms: Floats  # [N, K, terms], which gave `presence`


def compute_evidence(matcher: Matcher, sentence: EncodedSentence) -> Evidence:
    """Each track takes the alternative that it fits best."""

    def better(first: Evidence, second: Evidence) -> Evidence:
        a, b = (
            track_mean(matcher.graph, e.presence + np.log(e.holds * e.logic) + e.position)
            for e in (first, second)
        )
        return _where(a >= b, first, second)

    evidence = reduce(better, (_in_any_light(matcher, sentence, c) for c in sentence.alternatives))
    return _corrected(matcher.graph, sentence, evidence)


def best_case(matcher: Matcher, sentence: EncodedSentence) -> tuple[Floats, Floats] | None:
    """[N, K] each: the score that no constraint can raise, and the detector's logit for the target.

    It takes a small part of the time of the whole evidence. A bare denial has none.
    """
    scores, identities = [], []
    taught = sentence.adapter.logits(matcher.graph) if sentence.adapter else 0
    for clause in sentence.clauses if matcher.has_monochrome else sentence.alternatives:
        match = match_clause(matcher, clause, is_english=sentence.is_english)
        if clause.clause.is_anything:
            return None
        presence = presence_terms(matcher, match, match.views, sentence.anyone) @ fitted_weights()
        scores.append(sigmoid(presence + taught) * highest_probability(matcher.graph, match))
        identities.append(match.identity)
    return reduce(np.maximum, scores), reduce(np.maximum, identities)


def _corrected(graph: Graph, sentence: EncodedSentence, evidence: Evidence) -> Evidence:
    """A wrong hit is denied like any other thing, so that the next best object takes its place."""
    if adapter := sentence.adapter:
        # Looks tell which thing is meant, but not who acts: on the archive set, choosing actors by
        # them, or anything by its change, raised false alarms.
        weight = 0 if sentence.meaning.is_action else _TAUGHT_WEIGHT
        looks = adapter.of_looks(graph)
        view = evidence.view + weight * track_mean(graph, looks)
        presence = evidence.presence + (looks + adapter.of_context(graph))
        evidence = replace(evidence, view=view, presence=presence)
    for extent in sentence.ruled_out:
        if (held := extent.holds(graph.regions.times_s, graph.regions.boxes_xyxy)).any():
            evidence = replace(evidence, logic=np.where(held, _RULED_OUT, evidence.logic))
    return evidence


def _in_any_light(matcher: Matcher, sentence: EncodedSentence, encoded: EncodedClause) -> Evidence:
    """A frame with no colour is asked the clause without its colours."""
    if encoded.colourless is None or not (grey := matcher.monochrome).any():
        return _of_clause(matcher, sentence, encoded)
    plain = _of_clause(matcher, sentence, encoded.colourless)
    return (
        plain
        if grey.all()
        else _where(grey[:, None], plain, _of_clause(matcher, sentence, encoded))
    )


def _where(mask: NDArray[np.bool_], first: Evidence, second: Evidence) -> Evidence:
    pairs = ((getattr(first, f.name), getattr(second, f.name)) for f in fields(Evidence))
    return Evidence(*(np.where(mask[..., None] if a.ndim > 2 else mask, a, b) for a, b in pairs))


def _of_clause(matcher: Matcher, sentence: EncodedSentence, encoded: EncodedClause) -> Evidence:
    graph = matcher.graph
    clause, meaning, zeros = encoded.clause, encoded.meaning, np.zeros_like(graph.part)
    match = match_clause(matcher, encoded, is_english=sentence.is_english)
    target, main, views, subject = match.target, match.main_partner, match.views, match.subject
    # What the verb adds. The sentence's own logit also varies with how well its subject is seen.
    verb = views.mean - subject.mean if subject and meaning.is_action else None
    terms = presence_terms(matcher, match, views, sentence.anyone)
    return Evidence(
        noun=target.noun,
        description=target.description,
        contrast=target.contrast,
        colour=target.colour,
        rival=target.rival,
        identity=match.identity,
        partner=main.identity if main else zeros,
        partner_seen=zeros + (main.identity.max() if main else 0),
        relation=main.fit(meaning.layout) if main else zeros,
        contact=main.fit(Layout.TOUCHING) if main else zeros,
        nearness=main.fit(Layout.NEAR) if main else zeros,
        holds=_relations_hold(graph, match),
        motion=motion_fit(graph, meaning.motion),
        acting=zeros + 1 if verb is None else _acting(graph, verb),
        logic=logic_probability(matcher, match),
        position=position_penalty(graph, match.identity, clause.position)
        if clause.position
        else zeros,
        view=_view_preference(graph, match, zeros if verb is None else verb),
        presence=zeros + _ANYTHING if clause.is_anything else terms @ fitted_weights(),
        terms=terms,
    )


def _view_preference(graph: Graph, match: ClauseMatch, verb: Floats) -> Floats:
    """A box shows its own thing, and the frame the rest of the sentence."""
    if not match.is_read:
        return _FOREIGN_VIEW_WEIGHT * track_mean(graph, match.views.region + match.views.frame)
    own = match.subject.region if match.subject else 0
    return _VIEW_WEIGHT * (track_mean(graph, own + match.views.frame) + verb)


def _relations_hold(graph: Graph, match: ClauseMatch) -> Floats:
    holds = np.ones_like(match.identity)
    for relation, partner in zip(match.encoded.clause.parse.relations, match.partners, strict=True):
        if relation.words and not match.is_place:
            fit = partner.holds(layout_of(relation))
            # One that is only known to be around says which thing is meant, but not when.
            holds = holds * (graph.tracks.best(fit) if relation.words == UNSURE_RELATION else fit)
    return holds


def _acting(graph: Graph, verb: Floats) -> Floats:
    """An action holds where its verb's logit is in the upper half of its range along the track."""
    highest, lowest = graph.tracks.best(verb), -graph.tracks.best(-verb)
    threshold = np.minimum((highest + lowest) / 2, highest - _ACTION_DROP)
    return sigmoid(_ACTION_SHARPNESS * (verb - threshold))
