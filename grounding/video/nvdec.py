"""Decoding on an NVIDIA card, through PyAV. Only the frames that are fetched leave the card.

It passes no verdict on a file. Whatever is odd raises `NvdecError`, and the CPU reads that part.
But the card conceals damage inside a picture without a word, so it is used only when asked for.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import islice
from typing import IO

import av
import numpy as np
from av.codec.hwaccel import HWAccel
from numpy.typing import NDArray

from grounding.choices import Decoder
from grounding.errors import VideoError
from grounding.video.containers import open_container
from grounding.video.reader import VideoReader
from grounding.video.samples import sample_clip
from grounding.video.skipping import Fetch, Packet

_CHECKED_FRAMES, _CHECKED_PX = 8, (192, 108)
_MOST_ERROR = 1.0  # levels of 255, over a frame: the older codecs are not decoded bit for bit
# The card interleaves the two colour planes, which changes the colours in the deinterlacer.
_PLANAR = {"nv12": "yuv420p", "p010le": "yuv420p10le", "p016le": "yuv420p16le", "nv16": "yuv422p"}
# Why the card is not trusted with a kind of stream, or None if it is.
_objections: dict[tuple[object, ...], str | None] = {}
_Frames = list[tuple[float, NDArray[np.uint8]]]  # each with its time


class NvdecError(Exception):
    """The card cannot decode this, or was not trusted to."""


class NvdecReader(VideoReader):
    decoder = Decoder.NVDEC

    def _open(self, file: IO[bytes]) -> av.container.InputContainer:
        with _on_the_card():
            card = HWAccel("cuda", allow_software_fallback=False, is_hw_owned=True)
            return open_container(file, card)

    def _decode_packet(self, packet: "Packet | None") -> Iterator[av.VideoFrame]:
        with _on_the_card():
            frames = self.stream.codec_context.decode(packet)
        if any(frame.is_corrupt for frame in frames):
            raise NvdecError("a frame is damaged")
        return iter(frames)

    def _fetcher(self, frame: av.VideoFrame) -> Fetch:
        @cache
        def download() -> av.VideoFrame:
            if frame.sw_format is None:
                raise NvdecError("PyAV gave a frame that is not on the card")
            with _on_the_card():
                return frame.reformat(
                    format=_PLANAR.get(form := frame.sw_format.name, form), threads=1
                )

        return download


def open_on_card(file: IO[bytes]) -> NvdecReader:
    """The card is trusted with a kind of stream once its first frames have equalled the CPU's."""
    with VideoReader(file) as reader:
        kind = reader.kind
        expected = [] if kind in _objections else _first_frames(reader)
    if expected:
        _objections[kind] = _objection(file, expected)
    if objection := _objections[kind]:
        raise NvdecError(objection)
    return NvdecReader(file)


def nvdec_problem() -> str | None:
    """Why this process cannot decode a sample clip on its card; None if it can."""
    try:
        with sample_clip("bikes.mp4").open("rb") as file, open_on_card(file):
            return None
    except NvdecError as error:
        return str(error)


def _objection(file: IO[bytes], expected: _Frames) -> str | None:
    try:
        reader = NvdecReader(file)
    except NvdecError as error:  # as for AV1, which PyAV opens with a decoder that has no GPU path
        return str(error)
    with reader:
        return _difference(_first_frames(reader), expected)


def _first_frames(reader: VideoReader) -> _Frames:
    frames = islice(reader, _CHECKED_FRAMES)
    return [(f.time_s, reader.display.render(f.fetch(), *_CHECKED_PX)) for f in frames]


def _difference(got: _Frames, expected: _Frames) -> str | None:
    if [time_s for time_s, _ in got] != [time_s for time_s, _ in expected]:
        return "its first frames come at other times than the CPU's"
    pairs = zip(got, expected, strict=True)
    if max(np.abs(a.astype(np.int16) - b).mean() for (_, a), (_, b) in pairs) > _MOST_ERROR:
        return "its first frames differ from the CPU's"
    return None


@contextmanager
def _on_the_card() -> Iterator[None]:
    """PyAV raises RuntimeError for a codec that has no hardware decoder."""
    try:
        yield
    except (av.FFmpegError, RuntimeError, VideoError) as error:
        cause = error.__cause__ or error
        raise NvdecError(getattr(cause, "strerror", None) or str(cause)) from error
