"""Dense optical flow by Lucas and Kanade's method, from coarse to fine.

OpenCV's DIS carries boxes no better on pictures this small, and would add 170 MB to the install.
"""

import numpy as np
from scipy.ndimage import map_coordinates, uniform_filter

from grounding.geometry import Floats

_COARSEST_PX = 16
_WINDOW_PX = 5  # wider ones explain fewer frames, since limbs move on their own
_ROUNDS = 3
_DAMPING = 50.0  # in squared grey levels a pixel, so that a flat patch keeps its coarser move


def optical_flow(start: Floats, end: Floats) -> Floats:
    """[2, S, S]: how far down and right each pixel goes. It is solved at half of that size."""
    moves = _refined(_halved(start), _halved(end))
    return np.asarray(2 * uniform_filter(moves.repeat(2, 1).repeat(2, 2), (1, 3, 3)))


def warped(end: Floats, moves: Floats) -> Floats:
    """What `end` shows in the place that each pixel goes to."""
    return np.asarray(map_coordinates(end, _places(moves), order=1, mode="nearest"))


def _places(moves: Floats) -> Floats:
    return np.indices(moves.shape[1:], np.float32) + moves


def _refined(start: Floats, end: Floats) -> Floats:
    is_coarsest = len(start) <= _COARSEST_PX
    moves = np.zeros((2, *start.shape), np.float32) if is_coarsest else optical_flow(start, end)
    slopes = np.array(np.gradient(start))
    yy, yx, xx = _window_means(slopes[[0, 0, 1]] * slopes[[0, 1, 1]])
    yy, xx = yy + _DAMPING, xx + _DAMPING
    for _ in range(_ROUNDS):
        places = _places(moves)
        stays_in = ((places >= 0) & (places <= len(start) - 1)).all(0)
        change = stays_in * (start - warped(end, moves)) + (slopes * moves).sum(0)
        y, x = _window_means(slopes * change + _DAMPING * moves)
        moves = np.array([xx * y - yx * x, yy * x - yx * y]) / (yy * xx - yx * yx)
    return moves


def _window_means(planes: Floats) -> Floats:
    return np.asarray(uniform_filter(planes, (1, _WINDOW_PX, _WINDOW_PX), mode="nearest"))


def _halved(picture: Floats) -> Floats:
    rows = picture[::2] + picture[1::2]
    return (rows[:, ::2] + rows[:, 1::2]) / 4
