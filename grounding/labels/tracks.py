"""What the tracks of all labelling tools share."""

import math
from collections.abc import Sequence

import numpy as np

from grounding.errors import InputError
from grounding.labels.reading import Label, default_group

Corners = tuple[float, float, float, float]


def track_label(
    name: str,
    sentence: str,
    video: str | None,
    keys: Sequence[tuple[float, Corners]],
    end_s: float,
) -> Label:
    """One stretch in which a track is visible. `keys` are its boxes and their times, in order."""
    boxes = np.array([(time_s, *corners) for time_s, corners in keys], float)
    if not (np.isfinite(boxes).all() and 0 <= keys[0][0] < end_s < math.inf):
        raise InputError("its boxes must be finite, and lie within the video's time")
    return Label(
        id=name,
        group=default_group(sentence),
        sentence=sentence,
        video=video,
        range_s=(0.0, np.inf),
        span_s=(keys[0][0], end_s),
        boxes=boxes,
        has_own_id=False,
    )


def upright(corners: Corners, degrees: float, pivot: tuple[float, float]) -> Corners:
    """The upright box around one that is turned clockwise about `pivot`."""
    x1, y1, x2, y2 = corners
    points = np.array([complex(x, y) for x in (x1, x2) for y in (y1, y2)])
    if degrees:
        points = (points - complex(*pivot)) * np.exp(1j * np.radians(degrees)) + complex(*pivot)
    return points.real.min(), points.imag.min(), points.real.max(), points.imag.max()
