"""The evidence: how well each region matches each phrase, with box geometry and motion."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.evidence.encoding import EncodedPhrase, EncodedSentence
from grounding.evidence.layouts import Pairs
from grounding.geometry import Floats, area, sigmoid
from grounding.graph.linking import Graph
from grounding.graph.tracks import Tracks
from grounding.language.lexicon import COLOURS, WORN_ON
from grounding.language.meaning import Layout, Motion
from grounding.language.values import Phrase
from grounding.regions.kinds import KINDS
from grounding.regions.values import ZONES, Regions

_PARTNERS = 4  # the likeliest regions for the other phrase, in each frame
_ZONE = {name: index for index, name in enumerate(ZONES)}
_ZONES_OF = {"head": ("head",), "torso": ("torso",), "legs": ("legs",), "body": ("torso", "whole")}
# Light and cameras move a colour into its neighbours, which therefore count in part.
_NEIGHBOURS = (
    "black grey, grey white, red pink, red orange, red brown, orange yellow, orange brown, "
    "blue purple, purple pink, brown grey, brown yellow, blue black, brown black"
)


def _likeness() -> NDArray[np.float32]:
    likeness = np.eye(len(COLOURS), dtype=np.float32)
    for pair in _NEIGHBOURS.split(", "):
        a, b = map(COLOURS.index, pair.split())
        likeness[a, b] = likeness[b, a] = 0.25
    return likeness


_LIKENESS = _likeness()


@dataclass(frozen=True, slots=True)
class Match:
    """One phrase against every region, [N, K] each, in logits."""

    noun: Floats  # the detector's logit for the name, or for the kinds that a question asks
    description: Floats  # what the whole description adds to that
    contrast: Floats  # the name against its rivals: man or woman, adult or child
    colour: Floats  # the named colours in the pixels; 0 where none is named
    rival: Floats  # by how much some other name fits better, at most 0
    level: float = 0.0  # how well the description fits the window's people as a whole

    def total(self) -> Floats:
        return self.noun + self.description + self.colour + (self.contrast + self.rival) / 2


@dataclass(frozen=True, slots=True)
class Evidence:
    """[N, K] each. Pooled values are means over the region's track."""

    target: Match
    identity: Floats  # pooled logit: it is the queried thing, by looks alone
    partner: Floats  # pooled logit: it is the relation's other side
    relation: Floats  # 0 to 1: it lies as the relation says against a likely partner
    contact: Floats  # 0 to 1: it touches a likely partner, whatever the relation
    nearness: Floats  # 0 to 1: it is near one
    motion: Floats  # 0 to 1: it moves as the sentence says; 1 where that says nothing
    partner_seen: float | None  # the best partner's logit, if the sentence has one
    target_is_named: bool = True


def compute_evidence(graph: Graph, encoded: EncodedSentence) -> Evidence:
    regions, tracks = graph.regions, graph.tracks
    if encoded.target:
        target = _match(graph, encoded.target)
    else:
        target = _match_kinds(regions, encoded.meaning.answer_kinds)
    identity = _pool(target.total(), graph)
    motion = _motion_fit(regions, tracks, encoded.meaning.motion)
    if encoded.partner is None:
        nothing = np.zeros_like(identity)
        return Evidence(target, identity, nothing, nothing, nothing, nothing, motion, None)

    partner = _pool(_match(graph, encoded.partner).total(), graph)
    seen = float(partner.max())
    likeliest = np.argsort(-partner, 1)[:, :_PARTNERS]
    frames = np.arange(len(regions))[:, None]
    # Any clear bicycle will do as "the bicycle", but people are told apart by small differences.
    slack = 0.5 if encoded.partner.phrase.is_person else 1.5
    believed = np.maximum(partner.max(1, keepdims=True) - 0.5, seen - slack)
    belief = np.exp(np.minimum(partner[frames, likeliest] - believed, 0))[:, None]  # [N, 1, P]
    if encoded.target is None:  # what is behind the bicycle is not the bicycle
        identity = identity - np.exp(np.minimum(partner - seen + 0.5, 0))
    boxes = regions.square_boxes
    own = boxes[:, :, None], tracks.velocity[:, :, None]
    other = boxes[frames, likeliest][:, None], tracks.velocity[frames, likeliest][:, None]
    subject, thing = (own, other) if encoded.parse.target_is_subject else (other, own)
    pairs = Pairs(subject[0], thing[0], subject[1] - thing[1])
    relation, contact, nearness = (
        (belief * pairs.fit(layout)).max(-1)
        for layout in (encoded.meaning.layout, Layout.TOUCHING, Layout.NEAR)
    )
    return Evidence(
        target, identity, partner, relation, contact, nearness, motion, seen, bool(encoded.target)
    )


def _pool(logits: Floats, graph: Graph) -> Floats:
    """A track's mean logit. It is marked down for few sightings, and for being a part."""
    tracks, weights = graph.tracks, sigmoid(graph.regions.objectness)
    return tracks.mean(logits - 2 * graph.part, weights) - 1.5 / tracks.sightings


def _match(graph: Graph, encoded: EncodedPhrase) -> Match:
    regions = graph.regions
    vectors = np.stack([encoded.noun, encoded.described, encoded.contrast, encoded.usual], 1)
    dots = graph.embeddings @ vectors * regions.scale[..., None]
    description = dots[..., 1] - dots[..., 0]
    level = 0.0
    if encoded.phrase.is_person:
        # Longer texts score lower everywhere, so a description is judged against its average.
        noun = regions.kinds[..., KINDS.index("person")]
        weights = sigmoid(noun) ** 2 + 1e-12
        level = float(((dots[..., 1] - dots[..., 3]) * weights).sum() / weights.sum())
        description = np.clip(description - (description * weights).sum() / weights.sum(), -3, 1.5)
    else:
        noun = dots[..., 0] + regions.shift * regions.scale + np.maximum(description, 0)
        description = np.minimum(description, 0) / 2
    return Match(
        noun,
        description,
        np.clip(dots[..., 2], -3, 1),
        _colour_fit(regions, encoded.phrase),
        np.minimum(noun - regions.objectness, 0),
        level,
    )


def _match_kinds(regions: Regions, kinds: tuple[str, ...]) -> Match:
    noun = regions.kinds[..., [KINDS.index(kind) for kind in kinds]].max(-1)
    nothing = np.zeros_like(noun)
    return Match(noun, nothing, nothing, nothing, 2 * (noun - regions.objectness))


def _colour_fit(regions: Regions, phrase: Phrase) -> Floats:
    """About 0 where a third of the part has the colour named for it; -2 where none has."""
    parts: list[tuple[tuple[str, ...], tuple[str, ...], float]] = [
        (phrase.colours, ("torso", "whole") if phrase.is_person else ("whole",), 1.0)
    ]
    for worn in phrase.wears:
        place = WORN_ON.get(worn.head)
        if place in _ZONES_OF:
            parts.append((worn.colours, _ZONES_OF[place], 0.3 if place == "head" else 1.0))
    fit, total = np.zeros_like(regions.shift), 0.0
    for colours, zones, weight in parts:
        if colours:
            likeness = _LIKENESS[[COLOURS.index(colour) for colour in colours]].max(0)
            shares = regions.colours[:, :, [_ZONE[zone] for zone in zones]] @ likeness
            fit += weight * np.log(np.minimum(shares.max(-1) + 0.05, 0.6) / 0.4)
            total += weight
    return fit / max(total, 1.0) ** 0.5


def _motion_fit(regions: Regions, tracks: Tracks, motion: Motion) -> Floats:
    pace = tracks.velocity / (np.sqrt(area(regions.square_boxes)) + 0.02)[..., None]
    speed = np.linalg.norm(pace, axis=-1)
    match motion:
        case Motion.ANY:
            return np.ones_like(speed)
        case Motion.MOVING:
            return sigmoid(12 * (speed - 0.15))
        case Motion.STILL:
            return sigmoid(12 * (0.3 - speed))
        case Motion.LEFTWARD:
            return sigmoid(-12 * pace[..., 0] - 1)
        case Motion.RIGHTWARD:
            return sigmoid(12 * pace[..., 0] - 1)
