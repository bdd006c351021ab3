"""How well each region matches a noun phrase, by the detector and by its pixels."""

from dataclasses import dataclass

import numpy as np

from grounding.geometry import Floats, sigmoid
from grounding.kinds import KINDS
from grounding.language.values import Phrase
from grounding.regions import Regions
from grounding.stgrn.evidence.colours import colour_share, fills_its_zone
from grounding.stgrn.graph.linking import Graph

_STEADY_SIGHTINGS = 5  # a track that is seen so often is no flicker of the detector's
# A general noun matches as well as the best name of its kinds does.
_GENERAL = {
    **{kind: (kind,) for kind in ("animal", "vehicle", "furniture")},
    **dict.fromkeys(("thing", "object", "something", "anything", "everything"), KINDS),
}


@dataclass(frozen=True, slots=True)
class Match:
    """One phrase against every region, [N, K] each, in logits."""

    noun: Floats  # the detector's logit for the name, or for the kinds that a question asks
    description: Floats  # what the whole description adds to that
    contrast: Floats  # the name against its rivals: man or woman, adult or child
    colour: Floats  # -1 to 1 for each named colour, by its share of the pixels
    rival: Floats  # by how much some other name fits better, at most 0

    def pooled(self, graph: Graph) -> Floats:
        """The plain sum along each track, which says which regions are the likeliest of a kind."""
        total = self.noun + self.description + self.colour + self.rival - graph.part
        return track_mean(graph, total + np.minimum(self.contrast, 0)) + np.log(steadiness(graph))


def steadiness(graph: Graph) -> Floats:
    """[N, K], 0 to 1: a track's sightings, against the few that its shot has room for."""
    shots = np.cumsum(graph.regions.cuts)
    room = np.minimum(np.bincount(shots)[shots], _STEADY_SIGHTINGS)[:, None]
    return np.minimum(graph.tracks.sightings / room, 1, dtype=np.float32)


def track_mean(graph: Graph, values: Floats) -> Floats:
    """Clear sightings count for more."""
    return graph.tracks.mean(values, sigmoid(graph.regions.objectness))


def match_phrase(graph: Graph, phrase: Phrase, products: Floats) -> Match:
    """`products` is [3, N, K]: of the regions with an `EncodedPhrase`'s first three vectors."""
    regions = graph.regions
    named, described, contrast = products * regions.logit_gain
    description = described - named
    if phrase.is_person:
        # Longer texts score lower everywhere, so a description is judged against its average.
        noun = _best_of(regions, ("person",))
        weights = sigmoid(noun) ** 2 + 1e-12
        description = description - np.average(description, weights=weights)
    else:
        noun = named + regions.logit_bias + np.maximum(description, 0)
        description = np.minimum(description, 0)
        if kinds := kinds_named_by(phrase):
            noun = _best_of(regions, kinds)
    colour = np.zeros_like(noun)
    for item in (phrase, *phrase.wears):
        if item.colours and fills_its_zone(item):
            colour += colour_share(regions, item, item.colours) * 2 - 1
    return Match(noun, description, contrast, colour, np.minimum(noun - regions.objectness, 0))


def kinds_named_by(phrase: Phrase) -> tuple[str, ...]:
    """For a word that is matched by whole kinds; none for one that is matched by its own text."""
    return ("person",) if phrase.is_person else _GENERAL.get(phrase.head.removesuffix("s"), ())


def match_kinds(regions: Regions, kinds: tuple[str, ...]) -> Match:
    """For a question, or a sentence whose target is not known."""
    noun = _best_of(regions, kinds)
    nothing = np.zeros_like(noun)
    return Match(noun, nothing, nothing, nothing, noun - regions.objectness)


def _best_of(regions: Regions, kinds: tuple[str, ...]) -> Floats:
    return np.asarray(regions.kinds[..., [KINDS.index(kind) for kind in kinds]].max(-1))
