"""How well each region matches a noun phrase, by the detector and by its colours."""

from dataclasses import dataclass

import numpy as np

from grounding.geometry import Floats, sigmoid
from grounding.kinds import KINDS
from grounding.language.values import Phrase
from grounding.regions import Regions
from grounding.stgrn.evidence.colours import colour_fit
from grounding.stgrn.graph.linking import Graph

# All in logits.
_PART_PENALTY = 2.0  # for being a piece of a larger region
_BRIEF_PENALTY = 1.5  # for a track of one sighting; it falls as there are more
_DESCRIPTION_RANGE = (-3.0, 1.5)  # what a person's description may add to the bare "person"
_CONTRAST_RANGE = (-3.0, 1.0)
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
    colour: Floats  # the named colours in the pixels; 0 where none is named
    rival: Floats  # by how much some other name fits better, at most 0

    def pooled(self, graph: Graph) -> Floats:
        """Each track's mean logit. It is marked down for few sightings, and for being a part."""
        total = self.noun + self.description + self.colour + (self.contrast + self.rival) / 2
        mean = track_mean(graph, total - _PART_PENALTY * graph.part)
        return mean - _BRIEF_PENALTY / graph.tracks.sightings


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
        description = np.clip(
            description - np.average(description, weights=weights), *_DESCRIPTION_RANGE
        )
    else:
        noun = named + regions.logit_bias + np.maximum(description, 0)
        description = np.minimum(description, 0) / 2
        if kinds := kinds_named_by(phrase):
            noun = _best_of(regions, kinds)
    return Match(
        noun,
        description,
        np.clip(contrast, *_CONTRAST_RANGE),
        colour_fit(regions, phrase),
        np.minimum(noun - regions.objectness, 0),
    )


def kinds_named_by(phrase: Phrase) -> tuple[str, ...]:
    """For a word that is matched by whole kinds; none for one that is matched by its own text."""
    return ("person",) if phrase.is_person else _GENERAL.get(phrase.head.removesuffix("s"), ())


def match_kinds(regions: Regions, kinds: tuple[str, ...]) -> Match:
    """For a question, or a sentence whose target is not known."""
    noun = _best_of(regions, kinds)
    nothing = np.zeros_like(noun)
    return Match(noun, nothing, nothing, nothing, 2 * (noun - regions.objectness))


def _best_of(regions: Regions, kinds: tuple[str, ...]) -> Floats:
    return np.asarray(regions.kinds[..., [KINDS.index(kind) for kind in kinds]].max(-1))
