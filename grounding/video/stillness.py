"""Which pictures differ enough from the last detected one to be worth detecting."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

# Noise averages out within a cell, and anything that the detector could see fills much of one.
_CELL_PX = 8
_LEVELS = 12


def changed(pictures: Sequence[NDArray[np.uint8]]) -> NDArray[np.bool_]:
    """The first always is. Each is set against the last changed one, so slow drift adds up."""
    fresh, last = np.zeros(len(pictures), bool), None
    for number, picture in enumerate(pictures):
        cells = np.asarray(Image.fromarray(picture).reduce(_CELL_PX), np.int16)
        if last is None or np.abs(cells - last).max() > _LEVELS:
            fresh[number], last = True, cells
    return fresh
