"""How well pairs of boxes fit each layout, from 0 to 1. Boxes are in picture heights."""

import numpy as np

from grounding.geometry import Floats, area, centre, iou, overlap_along, share_inside, sigmoid, size
from grounding.language.meaning import Layout


class Pairs:
    """`a` is the relation's subject and `b` its object. Leading axes broadcast."""

    def __init__(self, a: Floats, b: Floats, velocity_of_a_less_b: Floats) -> None:
        self._a, self._b, self._velocity = a, b, velocity_of_a_less_b
        self._across = overlap_along(0, a, b)
        self._scale = np.sqrt(np.maximum(area(a), area(b))) + 1e-3
        gaps = np.maximum(-self._across, 0), np.maximum(-overlap_along(1, a, b), 0)
        self._gap = np.hypot(*gaps) / self._scale
        self._offset = centre(b) - centre(a)
        self._distinct = sigmoid(20 * (0.75 - iou(a, b)))  # two boxes of one thing are no pair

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
                return np.exp(-6 * self._gap)
            case Layout.HOLDING:
                smaller = sigmoid(2 * np.log((area(a) + 1e-8) / (area(b) + 1e-8)))
                raised = sigmoid(12 * (0.35 - offset[..., 1] / (size(a)[..., 1] + 1e-4)))
                within = 0.6 + 0.4 * share_inside(b, a)
                return np.exp(-6 * self._gap) * smaller * (0.3 + 0.7 * raised) * within
            case Layout.ON:
                return self._rests(a, b, offset[..., 1])
            case Layout.UNDER:
                return self._rests(b, a, -offset[..., 1])
            case Layout.INSIDE:
                return share_inside(a, b)
            case Layout.IN_FRONT | Layout.BEHIND:  # what is nearer stands lower in the picture
                return near * (0.3 + 0.7 * sigmoid(6 * side * (a[..., 3] - b[..., 3]) / scale))
            case Layout.LEFT_OF | Layout.RIGHT_OF:
                return np.sqrt(near) * sigmoid(8 * side * offset[..., 0] / scale)
            case Layout.NEARING | Layout.LEAVING:
                heading = offset / (np.linalg.norm(offset, axis=-1, keepdims=True) + 1e-4)
                closing = (self._velocity * heading).sum(-1) / scale
                return np.sqrt(near) * (0.3 + 0.7 * sigmoid(10 * side * closing - 1))

    def _rests(self, upper: Floats, lower: Floats, drop: Floats) -> Floats:
        widths = size(upper)[..., 0] + 1e-4, size(lower)[..., 0] + 1e-4
        in_line = np.clip(self._across / np.minimum(*widths), 0, 1)
        wide_enough = sigmoid(2 * (np.log(widths[1] / widths[0]) + 1))
        return np.exp(-3 * self._gap) * in_line * sigmoid(12 * drop / self._scale) * wide_enough
