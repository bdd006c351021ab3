"""How each region lies against the things that a sentence relates it to, and how it moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, sigmoid
from grounding.language.meaning import Layout, Motion
from grounding.stgrn.evidence.calibration import fitted_weights, stack_terms
from grounding.stgrn.evidence.layouts import Pairs
from grounding.stgrn.evidence.views import ViewLogits
from grounding.stgrn.graph.linking import Graph

_CANDIDATES = 4  # the likeliest regions for the other thing, in each frame
# How many logits a candidate may trail and still be believed in full: behind the frame's best,
# and behind the window's. Any clear bicycle will do, but people differ by little.
_FRAME_SLACK, _THING_SLACK, _PERSON_SLACK = 0.5, 1.5, 0.5
_HOLDS_FLOOR = 0.1  # what is left of a relation where the two things plainly lie otherwise
_DOUBTED_BELOW, _DOUBT_SHARPNESS = -3.0, 2.0  # the detector's logit for the other thing
_FIT_ABOVE, _FIT_SHARPNESS = 0.35, 12.0  # the fit from which a layout is taken to hold
# Speeds are in box sizes a second. The two overlap, since a standing person's box sways.
_MOVING_ABOVE, _STILL_BELOW, _SIDEWAYS_ABOVE, _SPEED_SHARPNESS = 0.15, 0.3, 1 / 12, 12.0
_LEAST_SIZE = 0.02  # picture heights added to a box's size, so that a tiny one's jitter is no speed


@dataclass(frozen=True)
class Partner:
    """A thing other than the target. Its geometry is worked out only when that is asked for."""

    identity: Floats  # [N, K]: the detector's pooled logit
    presence: Floats  # [N, K]: the logit of the score that it would get as a sentence by itself
    _graph: Graph
    _is_person: bool
    _target_is_subject: bool

    @cached_property
    def _candidates(self) -> NDArray[np.int64]:
        """[N, P], region numbers."""
        return np.argsort(-self.identity, 1)[:, :_CANDIDATES]

    @cached_property
    def _belief(self) -> Floats:
        """[N, 1, P], 0 to 1."""
        identity, slack = self.identity, _PERSON_SLACK if self._is_person else _THING_SLACK
        believed = np.maximum(identity.max(1, keepdims=True) - _FRAME_SLACK, identity.max() - slack)
        behind = np.take_along_axis(identity, self._candidates, 1) - believed
        return np.exp(np.minimum(behind, 0))[:, None]

    @cached_property
    def _pairs(self) -> Pairs:
        boxes, velocity = self._graph.regions.square_boxes, self._graph.tracks.velocity
        chosen = np.arange(len(boxes))[:, None], self._candidates
        own = boxes[:, :, None], velocity[:, :, None]
        other = boxes[chosen][:, None], velocity[chosen][:, None]
        subject, thing = (own, other) if self._target_is_subject else (other, own)
        return Pairs(subject[0], thing[0], subject[1] - thing[1])

    def fit(self, layout: Layout) -> Floats:
        """[N, K], 0 to 1: the region lies so against a likely candidate."""
        return (self._belief * self._pairs.fit(layout)).max(-1)

    def holds(self, layout: Layout) -> Floats:
        """The fit, drawn towards 1: the less surely the thing is seen, the less its place says."""
        trust = sigmoid(_DOUBT_SHARPNESS * (self.identity.max() - _DOUBTED_BELOW))
        return 1 - (1 - _HOLDS_FLOOR) * trust * (1 - self.fit(layout))

    def probability(self, layout: Layout | None) -> Floats:
        """[N, K]: the thing is really there and lies so. With no layout, anywhere in the frame."""
        sure = sigmoid(np.take_along_axis(self.presence, self._candidates, 1))[:, None]
        fits = self._pairs.fit(layout) if layout else np.ones((*self.identity.shape, 1), np.float32)
        return (sure * sigmoid(_FIT_SHARPNESS * (fits - _FIT_ABOVE))).max(-1)


def find_partner(
    graph: Graph,
    identity: Floats,
    views: ViewLogits,
    *,
    is_person: bool,
    target_is_subject: bool,
) -> Partner:
    presence = stack_terms(identity, *views) @ fitted_weights()
    return Partner(identity, presence, graph, is_person, target_is_subject)


def pace(graph: Graph) -> Floats:
    """[N, K, 2]: each region's velocity in its own sizes a second."""
    sizes = np.sqrt(area(graph.regions.square_boxes)) + _LEAST_SIZE
    return graph.tracks.velocity / sizes[..., None]


def motion_fit(graph: Graph, motion: Motion) -> Floats:
    """[N, K], 0 to 1."""
    if motion is Motion.ANY:
        return np.ones_like(graph.part)
    velocity = pace(graph)
    speed = np.linalg.norm(velocity, axis=-1)
    margins = {
        Motion.MOVING: speed - _MOVING_ABOVE,
        Motion.STILL: _STILL_BELOW - speed,
        Motion.LEFTWARD: -velocity[..., 0] - _SIDEWAYS_ABOVE,
        Motion.RIGHTWARD: velocity[..., 0] - _SIDEWAYS_ABOVE,
    }
    return sigmoid(_SPEED_SHARPNESS * margins[motion])
