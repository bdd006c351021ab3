"""How well the pixels of each region fit the colours that a phrase names or denies."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, sigmoid
from grounding.language.lexicon import COLOURS, WORN_ON
from grounding.language.values import Phrase
from grounding.regions import ZONES, Regions

# Shares of a part's pixels. The fit is 0 at the usual one, and rises no further than the full one.
_STRAY_SHARE, _USUAL_SHARE, _FULL_SHARE = 0.05, 0.4, 0.6
_DENIED_SHARE, _DENIED_SHARPNESS = 0.25, 15.0  # beyond this share, a thing is of a denied colour
_HEAD_WEIGHT = 0.3  # a hat is small, and often outside the zone that is counted
_NEIGHBOUR_SHARE = 0.25
_MONOCHROME_SHARE = 0.04  # if no part of any region has more hue than this, the frame has none
_HUES = [n for n, colour in enumerate(COLOURS) if colour not in ("black", "grey", "white")]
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
        likeness[a, b] = likeness[b, a] = _NEIGHBOUR_SHARE
    return likeness


_LIKENESS = _likeness()


def is_monochrome(regions: Regions) -> NDArray[np.bool_]:
    """[N]: the frame has no colour, as at night under infrared light."""
    hue = regions.colours[..., _HUES].sum(-1, dtype=np.float32)
    return np.asarray(hue.max((1, 2)) < _MONOCHROME_SHARE)


def colour_fit(regions: Regions, phrase: Phrase) -> Floats:
    """[N, K] logits: about 0 where the colours are as said, and -2 or less where they are not."""
    fit, total = np.zeros_like(regions.logit_gain), 0.0
    for part, zones, weight in _parts(phrase):
        if part.colours:
            share = _share(regions, part.colours, zones) + _STRAY_SHARE
            fit += weight * np.log(np.minimum(share, _FULL_SHARE) / _USUAL_SHARE)
            total += weight
    return fit / max(total, 1.0) ** 0.5 + np.log(not_denied_colour(regions, phrase))


def not_denied_colour(regions: Regions, phrase: Phrase) -> Floats:
    """[N, K]: the probability that no part has a colour that is denied of it."""
    probability = np.ones_like(regions.logit_gain)
    for part, zones, _ in _parts(phrase):
        if part.denied_colours:
            excess = _share(regions, part.denied_colours, zones) - _DENIED_SHARE
            probability *= sigmoid(-_DENIED_SHARPNESS * excess)
    return probability


def _parts(phrase: Phrase) -> Iterator[tuple[Phrase, tuple[str, ...], float]]:
    """The thing and what it wears, each with the zones of the box that show it, and its weight."""
    yield phrase, ("torso", "whole") if phrase.is_person else ("whole",), 1.0
    for worn in phrase.wears:
        if (place := WORN_ON.get(worn.head)) in _ZONES_OF:
            yield worn, _ZONES_OF[place], _HEAD_WEIGHT if place == "head" else 1.0


def _share(regions: Regions, colours: tuple[str, ...], zones: tuple[str, ...]) -> Floats:
    likeness = _LIKENESS[[COLOURS.index(colour) for colour in colours]].max(0)
    return (regions.colours[:, :, [_ZONE[zone] for zone in zones]] @ likeness).max(-1)
