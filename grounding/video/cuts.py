"""Shot cuts, placed at the exact frame.

Two samples that differ much may lie either side of a cut or of a fast pan. The frames between
them tell which: a cut makes the whole change in one step. They are only scaled when that is asked.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from grounding.video.reader import ShownFrame

Thumbnail = NDArray[np.uint8]
THUMBNAIL_PX = (48, 32)
_PIXEL_CHANGE = 0.09
_COLOUR_CHANGE = 0.18
_COLOUR_CHANGE_ALONE = 0.4  # asked for where there are no frames between the samples
_STEP_OVER_OTHERS = 2.5


def find_cut(
    before: Thumbnail,
    after: Thumbnail,
    frames: Sequence[ShownFrame],
    thumbnail: Callable[[ShownFrame], Thumbnail],
) -> float | None:
    """When a new shot starts among `frames`, which follow `before` and end with `after`."""
    if _pixel_change(before, after) < _PIXEL_CHANGE:
        return None
    if _colour_change(before, after) < (_COLOUR_CHANGE if frames[1:] else _COLOUR_CHANGE_ALONE):
        return None
    pictures = [before, *(thumbnail(frame) for frame in frames[:-1]), after]
    steps = np.array([_pixel_change(a, b) for a, b in pairwise(pictures)])
    largest = int(steps.argmax())
    usual = np.median(np.delete(steps, largest)) if len(steps) > 1 else 0.0
    if steps[largest] < max(_PIXEL_CHANGE, _STEP_OVER_OTHERS * usual):
        return None
    return frames[largest].time_s


def _pixel_change(a: Thumbnail, b: Thumbnail) -> float:
    return float(np.abs(a.astype(np.int16) - b).mean() / 255)


def _colour_change(a: Thumbnail, b: Thumbnail) -> float:
    first, second = (np.bincount(((p // 43) @ [36, 6, 1]).ravel(), minlength=216) for p in (a, b))
    return float(np.abs(first - second).sum() / (2 * first.sum()))
