"""Which pictures the detector can skip, because optical flow explains them by their neighbours."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from grounding.geometry import Floats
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

    @cache
    def grey(frame: int) -> Floats:
        picture = Image.fromarray(pictures[frame]).convert("L")
        return np.asarray(picture.resize((_SIDE_PX,) * 2, Image.Resampling.BILINEAR), np.float32)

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


def _explaining_flow(start: Floats, end: Floats) -> Flow | None:
    """None if `start` shows too much that is nowhere in `end`."""
    from scipy.ndimage import uniform_filter  # slow to import, and only decoding needs it

    from grounding.video.lucas_kanade import optical_flow, warped

    def differing(other: Floats) -> float:
        return float((np.abs(uniform_filter(other - start, 3)) > _LEVELS).mean())

    moves_px = optical_flow(start, end)
    allowed = np.clip(_OF_CHANGE * differing(end), _ALWAYS, _AT_MOST)
    if differing(warped(end, moves_px)) > allowed:
        return None
    return Flow((moves_px[::-1, ::2, ::2].transpose(1, 2, 0) / _SIDE_PX).astype(np.float16))
