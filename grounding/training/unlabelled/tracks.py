"""The detector's clear tracks, each with a name and a colour."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, interpolate, iou, share_inside
from grounding.kinds import NAMES_OF_KIND
from grounding.language.lexicon import COLOURS
from grounding.regions import ZONES
from grounding.stgrn.evidence.colours import is_monochrome
from grounding.stgrn.evidence.encoding import TextEncoder, embed_names
from grounding.stgrn.graph.linking import Graph

_NAMES = [(name, kind) for kind, names in NAMES_OF_KIND.items() for name in names]
# All were set by hand.
_CLEAR_LOGIT = -2.0  # the detector's, as a mean along the track
_LEAST_SIGHTINGS = 3
_PART = 0.3  # a track that is on average more of a part than this is a piece of something
_COLOUR_SHARE = 0.45  # of the pixels, for a colour to be named
_SAME_IOU, _SAME_INSIDE = 0.5, 0.85  # two tracks of a kind that overlap so much are one thing


@dataclass(frozen=True, slots=True)
class NamedTrack:
    name: str
    kind: str
    colour: str | None  # a person's is that of their top
    boxes_xyxy: Floats  # [N, 4], at the times that were asked for
    is_there: NDArray[np.bool_]  # [N]


def named_tracks(graph: Graph, times_s: Floats, encode: TextEncoder) -> list[NamedTrack]:
    """Surest first. The graph may be another preset's, so its tracks are put on these frames."""
    regions, ids = graph.regions, graph.tracks.ids
    name_logits = regions.logits(embed_names([name for name, _ in _NAMES], encode))
    has_colour = not is_monochrome(regions).any()
    kept: list[NamedTrack] = []
    for track in np.argsort(-graph.tracks.total(np.exp(regions.objectness))):
        seen = np.nonzero(ids == track)
        logits = name_logits[seen].mean(0)
        is_clear = logits.max() > _CLEAR_LOGIT and graph.part[seen].mean() < _PART
        if len(seen[0]) < _LEAST_SIGHTINGS or not is_clear:
            continue
        name, kind = _NAMES[logits.argmax()]
        zone = list(ZONES).index("torso" if kind == "person" else "whole")
        shares = regions.colours[seen][:, zone].mean(0, dtype=np.float32)
        start_s, end_s = regions.covers_s[seen[0][0], 0], regions.covers_s[seen[0][-1], 1]
        found = NamedTrack(
            name,
            kind,
            COLOURS[shares.argmax()] if has_colour and shares.max() > _COLOUR_SHARE else None,
            interpolate(times_s, regions.times_s[seen[0]], regions.boxes_xyxy[seen]),
            (times_s >= start_s) & (times_s < end_s),
        )
        if found.is_there.any() and not any(_repeats(found, other) for other in kept):
            kept.append(found)
    return kept


def _repeats(track: NamedTrack, surer: NamedTrack) -> bool:
    boxes = track.boxes_xyxy, surer.boxes_xyxy
    same = iou(*boxes) > _SAME_IOU
    if track.kind == surer.kind:
        same |= share_inside(*boxes) > _SAME_INSIDE
    return bool((same & surer.is_there)[track.is_there].mean() > 0.5)
