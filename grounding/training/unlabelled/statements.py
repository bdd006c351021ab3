"""Sentences that the geometry, colours and names of tracks make true."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from grounding.geometry import Floats, area, centre, share_inside
from grounding.language.meaning import Layout
from grounding.regions import Regions
from grounding.stgrn.evidence.layouts import Pairs
from grounding.training.unlabelled.tracks import NamedTrack
from grounding.training.unlabelled.values import Statement, Thing, long_runs

# All were set by hand. Speeds are in box sizes a second.
_MOVING_ABOVE, _SIDEWAYS_ABOVE = 0.25, 0.2
_SMOOTHING_FRAMES = 1.0
_HOLDS_ABOVE = 0.75  # a layout's fit
_BESIDE_SHARE = 0.3  # a thing with more of its box in another's is not beside it
_LEAST_FRAMES = 3
_ACTORS = ("person", "animal", "vehicle")
# What is said of an actor and another thing, and the kinds that the other may be.
_RELATIONS = {
    Layout.HOLDING: ("holding", ("portable",)),
    Layout.ON: ("on", ("furniture", "vehicle")),
    Layout.NEAR: ("next to", (*_ACTORS, "furniture", "fixture")),
    Layout.NEARING: ("moving towards", (*_ACTORS, "furniture")),
    Layout.LEAVING: ("moving away from", (*_ACTORS, "furniture")),
}


def describe(tracks: Sequence[NamedTrack], regions: Regions) -> list[Thing]:
    """One thing for each track, whose boxes are on the frames of `regions`."""
    courses = [_course(track, regions) for track in tracks]
    things = [
        Thing(track.boxes_xyxy, list(_alone(track, *course)))
        for track, course in zip(tracks, courses, strict=True)
    ]
    for actor, (boxes, velocity), of_actor in zip(tracks, courses, things, strict=True):
        for other, (others, its_velocity), of_other in zip(tracks, courses, things, strict=True):
            if actor is other or actor.kind not in _ACTORS:
                continue
            pairs = Pairs(boxes, others, velocity - its_velocity)
            apart = np.maximum(share_inside(boxes, others), share_inside(others, boxes))
            for layout, (words, kinds) in _RELATIONS.items():
                if other.kind not in kinds:
                    continue
                holds = (pairs.fit(layout) > _HOLDS_ABOVE) & actor.is_there & other.is_there
                if layout is Layout.NEAR:
                    holds &= apart < _BESIDE_SHARE
                for span in long_runs(holds, _LEAST_FRAMES):
                    of_subject, of_object = _related(actor, words, other)
                    of_actor.statements.extend(Statement(said, *span) for said in of_subject)
                    of_other.statements.extend(Statement(said, *span) for said in of_object)
    return things


def plain_name(track: NamedTrack) -> str:
    """The detector tells men, women and children apart too poorly to teach that."""
    return "person" if track.kind == "person" else track.name


def _course(track: NamedTrack, regions: Regions) -> tuple[Floats, Floats]:
    """Smoothed boxes in picture heights, and their velocity."""
    stretch = np.where([True, False, True, False], regions.aspects[:, None], 1)
    boxes = gaussian_filter1d(track.boxes_xyxy * stretch, _SMOOTHING_FRAMES, 0, mode="nearest")
    return boxes, np.gradient(centre(boxes), regions.times_s, axis=0)


def _alone(track: NamedTrack, boxes: Floats, velocity: Floats) -> Iterator[Statement]:
    name, pace = plain_name(track), velocity / np.sqrt(area(boxes) + 1e-6)[:, None]
    coloured = f"{name} in {track.colour}" if track.kind == "person" else f"{track.colour} {name}"
    said = {f"the {name}": track.is_there}
    if track.colour:
        said[f"the {coloured}"] = track.is_there
    if track.kind in _ACTORS:
        said[f"the {name} is moving"] = np.linalg.norm(pace, axis=1) > _MOVING_ABOVE
        said[f"the {name} is moving left"] = pace[:, 0] < -_SIDEWAYS_ABOVE
        said[f"the {name} is moving right"] = pace[:, 0] > _SIDEWAYS_ABOVE
    for sentence, holds in said.items():
        for span in long_runs(holds & track.is_there, _LEAST_FRAMES):
            yield Statement(sentence, *span, is_portable=True)


def _related(actor: NamedTrack, words: str, other: NamedTrack) -> tuple[list[str], list[str]]:
    """The sentences whose answer is the actor, and those whose answer is the other thing."""
    subject, thing = plain_name(actor), plain_name(other)
    who, whom = ("who" if track.kind == "person" else "what" for track in (actor, other))
    return (
        [f"the {subject} is {words} the {thing}", f"{who} is {words} the {thing}?"],
        [f"{whom} is the {subject} {words}?"],
    )
