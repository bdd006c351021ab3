"""Frames and pieces of any video, in forms that every browser shows. The page draws the boxes."""

import io
import math
from dataclasses import dataclass
from fractions import Fraction

import av
from PIL import Image

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.video.picture import Display
from grounding.video.reader import VideoReader

PIECE_S = 5.0  # a shorter piece starts sooner, but more of the decoding is then seeking
_LONGEST_SIDE_PX = 960
_ROUNDING_S = 0.001  # of the times that the page is given
_TIME_BASE = Fraction(1, 90000)
_BT601 = 6  # FFmpeg's number for the matrix by which it converts RGB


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
    """None where nothing was recorded. Frames keep their times, whatever the rate."""
    data, start_s = io.BytesIO(), None
    with (
        video.open() as file,
        VideoReader(file, threads=0) as reader,
        av.open(data, "w", "mp4") as out,
    ):

        def mux(packets: "list[av.Packet[av.VideoStream]]") -> None:
            for packet in packets:
                packet.duration = round(reader.interval_s / _TIME_BASE)  # counts for the last alone
                out.mux(packet)

        for time_s, frame in reader.frames_between(number * PIECE_S, (number + 1) * PIECE_S):
            if start_s is None:
                start_s, stream = time_s, _add_stream(out, _size(reader.display))
            pixels = reader.display.render(frame, stream.width, stream.height)
            upright = av.VideoFrame.from_ndarray(pixels, "rgb24")
            upright.pts, upright.time_base = round((time_s - start_s) / _TIME_BASE), _TIME_BASE
            mux(stream.encode(upright))
        if start_s is None:
            return None
        mux(stream.encode())
    return Piece(data.getvalue(), start_s)


def _size(display: Display) -> tuple[int, int]:
    """Even, as H.264 needs."""
    scale = min(_LONGEST_SIDE_PX / max(display.width, display.height), 1)
    width, height = (max(2 * round(n * scale / 2), 2) for n in (display.width, display.height))
    return width, height


def _add_stream(out: av.container.OutputContainer, size: tuple[int, int]) -> av.VideoStream:
    stream = out.add_stream("libx264", options={"preset": "ultrafast", "crf": "23", "g": "25"})
    stream.width, stream.height = size
    stream.pix_fmt, stream.codec_context.colorspace = "yuv420p", _BT601
    stream.time_base = stream.codec_context.time_base = _TIME_BASE
    return stream
