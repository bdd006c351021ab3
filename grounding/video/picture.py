"""From a decoded frame to the picture that a player shows, at the detector's size."""

import gc
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from grounding.errors import VideoError
from grounding.video.hdr import TRANSFERS, tone_map
from grounding.video.values import MAX_SIDE_PATCHES, MIN_SIDE_PATCHES, PATCH_PX

# FFmpeg's numbers for colour matrices.
_BT709, BT601, _BT2020 = 1, 6, 9
_SCALER_MATRICES = (_BT709, 4, 5, BT601, 7, _BT2020)
_WIDE_GAMUT_MATRICES = (10, 14)
_HD_LONG_PX, _SD_SHORT_PX = 1280, 576


def padded_side(length_px: int) -> int:
    return max(math.ceil(length_px / PATCH_PX), MIN_SIDE_PATCHES) * PATCH_PX


def fit_to_patches(width: int, height: int, patches: int) -> tuple[int, int]:
    """The largest (width, height) of this aspect ratio that at most `patches` patches cover."""
    scale = max(
        min(columns / width, min(patches // columns, MAX_SIDE_PATCHES) / height) * PATCH_PX
        for columns in range(1, min(patches, MAX_SIDE_PATCHES) + 1)
    )
    return max(1, math.floor(width * scale + 1e-6)), max(1, math.floor(height * scale + 1e-6))


def colour_matrix(frame: av.VideoFrame) -> int:
    """Its own if the scaler knows that, or else the one that players assume at its size."""
    if frame.colorspace in _SCALER_MATRICES:
        return frame.colorspace
    if frame.colorspace in _WIDE_GAMUT_MATRICES:
        return _BT2020
    short, long = sorted((frame.width, frame.height))
    return _BT709 if long >= _HD_LONG_PX or short > _SD_SHORT_PX else BT601


@dataclass(frozen=True, slots=True)
class Orientation:
    """A quarter turn or mirroring, as the steps that undo it, in order."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            return cls(transpose=True, flip_x=c < 0, flip_y=b < 0)
        return cls(flip_x=a < 0, flip_y=d < 0)

    def apply(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        if self.transpose:
            pixels = pixels.transpose(1, 0, 2)
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]


class Display:
    """How a video is shown. Its first frame decides, so a change of size midway is scaled back."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: Fraction | None) -> None:
        self._orientation = Orientation.of(first)
        self._scaler, self._thumbnailer = VideoReformatter(), VideoReformatter()
        sides = max(1, round(first.width * (pixel_aspect or 1))), first.height
        order = -1 if self._orientation.transpose else 1
        self.width, self.height = sides[::order]
        # Upright too, but not stretched to make its pixels square.
        self.stored_width, self.stored_height = (first.width, first.height)[::order]

    def render(self, frame: av.VideoFrame, width: int, height: int) -> NDArray[np.uint8]:
        """Upright RGB, [height, width, 3]."""
        if self._orientation.transpose:
            width, height = height, width
        hdr = frame.color_trc in TRANSFERS
        form = "rgb48le" if hdr else "rgb24"
        with _converting(frame):
            whole = _deinterlaced(frame) if frame.interlaced_frame else frame
            scaled = self._scaler.reformat(
                whole, width, height, form, interpolation="BICUBIC", threads=1
            ).to_ndarray()
        pixels = tone_map(scaled, frame.color_trc) if hdr else scaled.astype(np.uint8, copy=False)
        return np.ascontiguousarray(self._orientation.apply(pixels))

    def thumbnail(self, frame: av.VideoFrame, width: int, height: int) -> NDArray[np.uint8]:
        """A cheap RGB copy as stored, for comparing one frame with the next."""
        with _converting(frame):
            scaled = self._thumbnailer.reformat(
                frame, width, height, "rgb24", interpolation="AREA", threads=1
            )
        return np.array(scaled.to_ndarray(), np.uint8)


@contextmanager
def _converting(frame: av.VideoFrame) -> Iterator[None]:
    """Some of FFmpeg's errors are `OSError`s, which would be taken for the storage's."""
    if not frame.format.is_rgb:
        frame.colorspace = colour_matrix(frame)
    try:
        yield
    except av.error.MemoryError:
        raise
    except av.FFmpegError as error:
        raise VideoError(
            "unsupported_codec",
            f"its {frame.width}x{frame.height} {frame.format.name} pictures cannot be converted "
            f"to RGB ({error.strerror})",
        ) from error


def _deinterlaced(frame: av.VideoFrame) -> av.VideoFrame:
    """From this frame alone, so that the result does not depend on where reading began."""
    gc.collect(1)  # PyAV's graphs are reference cycles, and the last one still holds its frames
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("yadif"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    graph.vpush(None)
    return graph.vpull()
