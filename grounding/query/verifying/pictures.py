"""The frames of a hit that a verifier is shown, from the video itself."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from grounding.errors import GroundingError
from grounding.geometry import centre, size
from grounding.io.storage import Location
from grounding.stgrn.tubes.values import Tube
from grounding.video.reader import VideoReader
from grounding.video.values import SLACK_S

KeyBox = tuple[float, ...]  # time_s, and x1, y1, x2, y2 from 0 to 1
WHOLE_PICTURE = (0.0, 0.0, 1.0, 1.0)

_FRAMES = 2
_CROP_SIDES = 2.0  # in the box's longer side, so that what it holds or sits on is seen too
_LEAST_CROP_PX, _LONGEST_SIDE_PX = 160, 1024


def key_boxes(tube: Tube) -> tuple[KeyBox, ...]:
    """In each equal part of its time, the middle one of the frames that score well."""
    keys = []
    for part in np.array_split(np.arange(max(len(tube.times_s), _FRAMES)), _FRAMES):
        part = part % len(tube.times_s)  # a lone frame is shown both whole and cropped
        clear = part[tube.box_scores[part] >= 0.9 * tube.box_scores[part].max()]
        frame = clear[len(clear) // 2]
        values = tube.times_s[frame], *tube.boxes_xyxy[frame]
        keys.append(tuple(round(float(value), 3) for value in values))
    return tuple(keys)


def pictures_of(video: Location, keys: Sequence[KeyBox]) -> list[Image.Image]:
    """The first frame whole, and the others cropped, at the video's own resolution.

    With crops alone, the default model told true hits from false ones less well.
    """
    pictures: list[Image.Image] = []
    for time_s, *box in keys:
        picture = _frame_at(video, time_s)
        if pictures:
            picture = _crop_around(picture, box)
        picture.thumbnail((_LONGEST_SIDE_PX,) * 2)
        if not (pictures and _is_same(pictures[-1], picture)):
            pictures.append(picture)
    return pictures


def _frame_at(video: Location, time_s: float) -> Image.Image:
    with video.open() as file, VideoReader(file, threads=0) as reader:
        _, frame = next(reader.frames_between(time_s - SLACK_S, math.inf), (None, None))
        if frame is None:
            raise GroundingError("the video is shorter than it was")
        display = reader.display
        return Image.fromarray(display.render(frame, display.width, display.height))


def _crop_around(picture: Image.Image, box: Sequence[float]) -> Image.Image:
    sides = np.array(picture.size)
    box_px = np.array(box) * np.tile(sides, 2)
    wanted = np.minimum(max(_CROP_SIDES * size(box_px).max(), _LEAST_CROP_PX), sides)
    x, y = np.clip(centre(box_px) - wanted / 2, 0, sides - wanted)
    return picture.crop((x, y, x + wanted[0], y + wanted[1]))


def _is_same(first: Image.Image, second: Image.Image) -> bool:
    small = [np.asarray(picture.resize((32, 32)), int) for picture in (first, second)]
    return bool(np.abs(small[0] - small[1]).max() < 8)
