"""A large picture cut into overlapping tiles, in which the detector sees small things larger."""

import math

import numpy as np
from numpy.typing import NDArray

from grounding.video.picture import fit_to_patches
from grounding.video.values import Sampling

# For each number of tiles across, a tile's side. They overlap, so a small thing is whole in one.
_SIDES = {3: 0.38, 2: 0.55}
_LEAST_FILL = 0.9  # of a tile's pixels, that the video must really have: 720p gets 4, and 1080p 9


def tiles_of(width: int, height: int, sampling: Sampling) -> NDArray[np.float64]:
    """[tiles, 4] as (x1, y1, x2, y2) from 0 to 1; none for a picture that would gain nothing."""
    least_px = _LEAST_FILL * fit_to_patches(width, height, sampling.patches)[0]
    across = next((n for n, side in _SIDES.items() if width * side >= least_px), 0)
    return tile_boxes(across**2) if sampling.tiles and across else np.empty((0, 4))


def tile_boxes(count: int) -> NDArray[np.float64]:
    side = _SIDES[math.isqrt(count)]
    starts = np.linspace(0, 1 - side, math.isqrt(count))
    return np.array([(x, y, x + side, y + side) for y in starts for x in starts]).round(6)
