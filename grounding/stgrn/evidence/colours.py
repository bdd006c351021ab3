"""How much of each region has the colours that a phrase names."""

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.language.lexicon import COLOURS, WORN_ON
from grounding.language.values import Phrase
from grounding.regions import ZONES, Regions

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


def colour_share(regions: Regions, item: Phrase, colours: tuple[str, ...]) -> Floats:
    """[N, K]: the share of the pixels with these colours, in the zones that show the item."""
    likeness = _LIKENESS[[COLOURS.index(colour) for colour in colours]].max(0)
    zones = _ZONES_OF.get("body" if item.is_person else WORN_ON.get(item.head, ""), ("whole",))
    return (regions.colours[:, :, [_ZONE[zone] for zone in zones]] @ likeness).max(-1)


def fills_its_zone(item: Phrase) -> bool:
    """A hat or a shoe does not, so the pixels say little of its colour."""
    return WORN_ON.get(item.head, "body") in ("body", "torso", "legs")
