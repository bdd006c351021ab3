"""Overlaps of boxes (x1, y1, x2, y2) and of spans (start, end). Leading axes broadcast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
_TINY = 1e-12


def area(boxes: Floats) -> Floats:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def centre(boxes: Floats) -> Floats:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def size(boxes: Floats) -> Floats:
    return boxes[..., 2:] - boxes[..., :2]


def overlap_along(axis: int, a: Floats, b: Floats) -> Floats:
    """The length that two boxes share along x (0) or y (1); negative for a gap between them."""
    return np.minimum(a[..., axis + 2], b[..., axis + 2]) - np.maximum(a[..., axis], b[..., axis])


def intersection(a: Floats, b: Floats) -> Floats:
    return np.maximum(overlap_along(0, a, b), 0) * np.maximum(overlap_along(1, a, b), 0)


def iou(a: Floats, b: Floats) -> Floats:
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, _TINY)


def pairwise_iou(a: Floats, b: Floats) -> Floats:
    """[..., I, 4] and [..., J, 4] give [..., I, J]."""
    return iou(a[..., :, None, :], b[..., None, :, :])


def share_inside(a: Floats, b: Floats) -> Floats:
    """How much of `a` lies within `b`."""
    return intersection(a, b) / np.maximum(area(a), _TINY)


def interpolate(at: NDArray[Any], known: NDArray[Any], boxes: Floats) -> Floats:
    """The boxes [M, 4] of the `known` times, in a line between those and held beyond them."""
    return np.stack([np.interp(at, known, corner) for corner in boxes.T], -1)


def span_iou(a: Floats, b: Floats) -> Floats:
    shared = np.maximum(np.minimum(a[..., 1], b[..., 1]) - np.maximum(a[..., 0], b[..., 0]), 0)
    union = (a[..., 1] - a[..., 0]) + (b[..., 1] - b[..., 0]) - shared
    return shared / np.maximum(union, _TINY)


def sigmoid(logits: Floats) -> Floats:
    with np.errstate(over="ignore"):  # 1 / inf is the right answer
        return np.asarray(1 / (1 + np.exp(-logits)))


def logit(probabilities: Floats) -> Floats:
    """Finite even for 0 and 1."""
    held = np.clip(probabilities.astype(np.float64), 1e-30, 1 - 1e-9)
    return np.asarray(np.log(held / (1 - held)))


def at_least(floor: float, shares: Floats) -> Floats:
    """Values from 0 to 1, squeezed to run from `floor` to 1."""
    return floor + (1 - floor) * shares
