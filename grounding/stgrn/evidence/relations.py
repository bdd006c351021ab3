"""How each region lies against the things that a sentence relates it to, and how it moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, sigmoid
from grounding.language.meaning import Layout
from grounding.stgrn.evidence.layouts import Pairs
from grounding.stgrn.graph.linking import Graph

_CANDIDATES = 4  # the likeliest regions for the other thing, in each frame
# How many logits a candidate may trail and still be believed in full: behind the frame's best,
# and behind the window's. Any clear bicycle will do, but people differ by little.
_FRAME_SLACK, _THING_SLACK, _PERSON_SLACK = 0.5, 1.5, 0.5
_FIT_ABOVE, _FIT_SHARPNESS = 0.35, 12.0  # the fit from which a denied layout is taken to hold
_LEAST_SIZE = 0.02  # picture heights added to a box's size, so that a tiny one's jitter is no speed


@dataclass(frozen=True)
class Partner:
    """A thing other than the target. Its geometry is worked out only when that is asked for."""

    identity: Floats  # [N, K]: the detector's pooled logit
    graph: Graph
    is_person: bool
    target_is_subject: bool

    @cached_property
    def _candidates(self) -> NDArray[np.int64]:
        """[N, P], region numbers."""
        return np.argsort(-self.identity, 1)[:, :_CANDIDATES]

    @cached_property
    def _belief(self) -> Floats:
        """[N, 1, P], 0 to 1."""
        identity, slack = self.identity, _PERSON_SLACK if self.is_person else _THING_SLACK
        believed = np.maximum(identity.max(1, keepdims=True) - _FRAME_SLACK, identity.max() - slack)
        behind = np.take_along_axis(identity, self._candidates, 1) - believed
        return np.exp(np.minimum(behind, 0))[:, None]

    @cached_property
    def _pairs(self) -> Pairs:
        boxes, velocity = self.graph.regions.square_boxes, self.graph.tracks.velocity
        chosen = np.arange(len(boxes))[:, None], self._candidates
        own = boxes[:, :, None], velocity[:, :, None]
        other = boxes[chosen][:, None], velocity[chosen][:, None]
        subject, thing = (own, other) if self.target_is_subject else (other, own)
        return Pairs(subject[0], thing[0], subject[1] - thing[1])

    def fit(self, layout: Layout) -> Floats:
        """[N, K], 0 to 1: the region lies so against a likely candidate."""
        return (self._belief * self._pairs.fit(layout)).max(-1)

    def at_likeliest(self, values: Floats) -> Floats:
        """[N, 1]: of [N, K] values, that of each frame's likeliest candidate."""
        values = np.broadcast_to(values, self.identity.shape)
        return np.take_along_axis(values, self._candidates[:, :1], 1)

    def probability(self, is_there: Floats, layout: Layout | None) -> Floats:
        """[N, K]: a candidate is the thing, by `is_there`, and lies so, if a layout is given."""
        sure = np.take_along_axis(is_there, self._candidates, 1)[:, None]
        fits = self._pairs.fit(layout) if layout else np.ones((*self.identity.shape, 1), np.float32)
        return (sure * sigmoid(_FIT_SHARPNESS * (fits - _FIT_ABOVE))).max(-1)


def pace(graph: Graph) -> Floats:
    """[N, K, 2]: each region's velocity in its own sizes a second."""
    sizes = np.sqrt(area(graph.regions.square_boxes)) + _LEAST_SIZE
    return graph.tracks.velocity / sizes[..., None]
