"""Which pictures the detector can skip, because optical flow explains them by their neighbours."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.video.values import Carried, Flow, Source

_SIDE_PX = 128  # pictures are compared as grey squares of this side
_MOST_SKIPPED = 2  # in a row, so whatever stays for three frames is detected
_LEVELS = 20  # of grey, by which a pixel must differ to count
# Shares of the picture that flow may leave unexplained. Higher ones are faster, with looser boxes.
_ALWAYS, _AT_MOST = 0.002, 0.04
# Between those two, it may leave this share of what changed. It explains little of a newcomer.
_OF_CHANGE = 0.7


def carried_frames(
    pictures: Sequence[NDArray[np.uint8]], may_skip: Sequence[bool]
) -> list[Carried]:
    """Those of `may_skip` that can take their boxes from the frames on either side.

    The first and the last picture must not be among `may_skip`.
    """
    import cv2  # slow to import, and only decoding needs it

    @cache
    def grey(frame: int) -> NDArray[np.uint8]:
        pixels = cv2.cvtColor(pictures[frame], cv2.COLOR_RGB2GRAY)
        return np.asarray(cv2.resize(pixels, (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA))

    @cache
    def flow(start: int, end: int) -> Flow | None:
        return _explaining_flow(grey(start), grey(end))

    def source(start: int, frame: int) -> Source:
        step = 1 if start < frame else -1
        return Source(start, [f for n in range(start, frame, step) if (f := flow(n, n + step))])

    carried, run = list[Carried](), list[int]()
    for frame, is_free in enumerate(may_skip):
        sides = (frame - 1, frame + 1)
        if (
            is_free
            and len(run) < _MOST_SKIPPED
            and all(flow(frame, n) and flow(n, frame) for n in sides)
        ):
            run.append(frame)
            continue
        for skipped in run:
            ends = source(run[0] - 1, skipped), source(frame, skipped)
            carried.append(Carried(skipped, *sorted(ends, key=lambda end: len(end.steps))))
        run = []
    return carried


def _explaining_flow(start: NDArray[np.uint8], end: NDArray[np.uint8]) -> Flow | None:
    """None if `start` shows too much that is nowhere in `end`."""
    import cv2

    def differing(other: NDArray[Any]) -> float:
        return float((np.abs(cv2.blur(other.astype(np.float32) - start, (3, 3))) > _LEVELS).mean())

    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(1)
    moves_px = estimator.calc(start, end, np.empty(0, np.float32))
    places = moves_px + np.indices(start.shape, np.float32)[::-1].transpose(1, 2, 0)
    x, y = cv2.split(places)
    warped = cv2.remap(end, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    allowed = np.clip(_OF_CHANGE * differing(end), _ALWAYS, _AT_MOST)
    if differing(warped) > allowed:
        return None
    return Flow((moves_px[::2, ::2] / _SIDE_PX).astype(np.float16))
