"""How well pairs of boxes fit each layout, from 0 to 1. Boxes are in picture heights."""

import numpy as np

from grounding.geometry import (
    Floats,
    area,
    at_least,
    centre,
    iou,
    overlap_along,
    share_inside,
    sigmoid,
    size,
)
from grounding.language.meaning import Layout

# Set by hand. Lengths are in sizes of the larger box, and a sharpness is the slope of a sigmoid.
_SAME_IOU, _SAME_SHARPNESS = 0.75, 20.0
_TOUCH_FALL, _REST_FALL = 6.0, 3.0  # how fast a fit falls with the gap between the boxes
_SIZE_SHARPNESS, _HEIGHT_SHARPNESS, _DEPTH_SHARPNESS, _SIDE_SHARPNESS = 2.0, 12.0, 6.0, 8.0
_HELD_ABOVE = 0.35  # of the holder's height below its middle: a thing any lower is on the ground
_HELD_OUTSIDE = 0.6  # the fit of a held thing that lies wholly outside the holder's box
_NARROWEST_SUPPORT = 1.0  # the log of how much narrower a support may be than what rests on it
_CLOSING_ABOVE, _CLOSING_SHARPNESS = 0.1, 10.0  # sizes a second
_WEAK_FLOOR = 0.3  # what is left where a sign that boxes show poorly, such as depth, is against


class Pairs:
    """`a` is the relation's subject and `b` its object. Leading axes broadcast."""

    def __init__(self, a: Floats, b: Floats, velocity_of_a_less_b: Floats) -> None:
        self._a, self._b, self._velocity = a, b, velocity_of_a_less_b
        self._across = overlap_along(0, a, b)
        self._scale = np.sqrt(np.maximum(area(a), area(b))) + 1e-3
        gaps = np.maximum(-self._across, 0), np.maximum(-overlap_along(1, a, b), 0)
        self._gap = np.hypot(*gaps) / self._scale
        self._offset = centre(b) - centre(a)
        self._distinct = sigmoid(
            _SAME_SHARPNESS * (_SAME_IOU - iou(a, b))
        )  # two boxes of one thing are no pair

    def fit(self, layout: Layout) -> Floats:
        return self._fit(layout) * self._distinct

    def _fit(self, layout: Layout) -> Floats:
        a, b, offset, scale = self._a, self._b, self._offset, self._scale
        near = 1 / (1 + self._gap**2)
        side = -1 if layout in (Layout.BEHIND, Layout.RIGHT_OF, Layout.LEAVING) else 1
        match layout:
            case Layout.NEAR:
                return near
            case Layout.TOUCHING:
                return np.exp(-_TOUCH_FALL * self._gap)
            case Layout.HOLDING:
                smaller = sigmoid(_SIZE_SHARPNESS * np.log((area(a) + 1e-8) / (area(b) + 1e-8)))
                raised = sigmoid(
                    _HEIGHT_SHARPNESS * (_HELD_ABOVE - offset[..., 1] / (size(a)[..., 1] + 1e-4))
                )
                within = at_least(_HELD_OUTSIDE, share_inside(b, a))
                return (
                    np.exp(-_TOUCH_FALL * self._gap)
                    * smaller
                    * at_least(_WEAK_FLOOR, raised)
                    * within
                )
            case Layout.ON:
                return self._rests(a, b, offset[..., 1])
            case Layout.UNDER:
                return self._rests(b, a, -offset[..., 1])
            case Layout.INSIDE:
                return share_inside(a, b)
            case Layout.IN_FRONT | Layout.BEHIND:  # what is nearer stands lower in the picture
                return near * at_least(
                    _WEAK_FLOOR, sigmoid(_DEPTH_SHARPNESS * side * (a[..., 3] - b[..., 3]) / scale)
                )
            case Layout.LEFT_OF | Layout.RIGHT_OF:
                return np.sqrt(near) * sigmoid(_SIDE_SHARPNESS * side * offset[..., 0] / scale)
            case Layout.NEARING | Layout.LEAVING:
                heading = offset / (np.linalg.norm(offset, axis=-1, keepdims=True) + 1e-4)
                closing = (self._velocity * heading).sum(-1) / scale
                return np.sqrt(near) * at_least(
                    _WEAK_FLOOR, sigmoid(_CLOSING_SHARPNESS * (side * closing - _CLOSING_ABOVE))
                )

    def _rests(self, upper: Floats, lower: Floats, drop: Floats) -> Floats:
        widths = size(upper)[..., 0] + 1e-4, size(lower)[..., 0] + 1e-4
        in_line = np.clip(self._across / np.minimum(*widths), 0, 1)
        wide_enough = sigmoid(
            _SIZE_SHARPNESS * (np.log(widths[1] / widths[0]) + _NARROWEST_SUPPORT)
        )
        return (
            np.exp(-_REST_FALL * self._gap)
            * in_line
            * sigmoid(_HEIGHT_SHARPNESS * drop / self._scale)
            * wide_enough
        )
