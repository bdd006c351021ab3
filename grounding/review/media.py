"""Frames and pieces of any video, in forms that every browser shows. The page draws the boxes."""

import io
import math
from dataclasses import dataclass

from PIL import Image

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.video.cutting import encode
from grounding.video.picture import Display
from grounding.video.reader import VideoReader

PIECE_S = 5.0  # a shorter piece starts sooner, but more of the decoding is then seeking
_LONGEST_SIDE_PX = 960
_ROUNDING_S = 0.001  # of the times that the page is given
_QUICKLY = {"preset": "ultrafast", "crf": "23", "g": "25"}


@dataclass(frozen=True, slots=True)
class Piece:
    mp4: bytes
    start_s: float  # of its first frame, in the whole video


def frame_jpeg(video: Location, time_s: float) -> bytes:
    with video.open() as file, VideoReader(file, threads=0) as reader:
        for _, frame in reader.frames_between(time_s - _ROUNDING_S, math.inf):
            data, pixels = io.BytesIO(), reader.display.render(frame, *_size(reader.display))
            Image.fromarray(pixels).save(data, "JPEG", quality=85)
            return data.getvalue()
    raise GroundingError("the video is shorter than it was")


def h264_piece(video: Location, number: int) -> Piece | None:
    """None where nothing was recorded."""
    data, span_s = io.BytesIO(), (number * PIECE_S, (number + 1) * PIECE_S)
    made = encode(video, data, span_s, _QUICKLY, longest_side_px=_LONGEST_SIDE_PX)
    return Piece(data.getvalue(), made.start_s) if made else None


def _size(display: Display) -> tuple[int, int]:
    """That of the pieces, which H.264 needs to be even."""
    scale = min(_LONGEST_SIDE_PX / max(display.width, display.height), 1)
    width, height = (max(2 * round(n * scale / 2), 2) for n in (display.width, display.height))
    return width, height
