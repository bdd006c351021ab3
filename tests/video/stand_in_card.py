"""A GPU's decoder as PyAV presents it, made of PyAV's own objects and the CPU.

Every call reaches the real method with the caller's arguments, so a wrong name or signature fails.
A frame on this card gives no pixels but through `reformat`. It holds NV12 or P010, and has no
HEVC decoder.
"""

import os
from dataclasses import dataclass

import av
from av.codec.hwaccel import HWAccel

from grounding.video.containers import open_container

_WITHOUT_DOWNLOAD = {
    "pts",
    "dts",
    "duration",
    "is_corrupt",
    "interlaced_frame",
    "colorspace",
    "color_range",
}


class _Proxy:
    def __init__(self, real, only=None, **own):
        assert all(hasattr(type(real), name) for name in own), own
        vars(self).update(own, _real=real, _only=only)

    def __getattr__(self, name):
        assert self._only is None or name in self._only, name
        return getattr(self._real, name)

    def __setattr__(self, name, value):
        setattr(self._real, name, value)


@dataclass
class Card:
    """It fails on a file named "errs" after 3 s, and kills its process on one named "poison"."""

    gives_black: bool = False
    downloads: int = 0
    opened: int = 0

    def open_container(self, file, hwaccel):
        assert isinstance(hwaccel, HWAccel)
        assert (hwaccel.is_hw_owned, hwaccel.allow_software_fallback) == (True, False)
        real, name = open_container(file), os.path.basename(file.name)
        own = real.streams.video[0]
        self.opened += 1
        if own.codec_context.name == "hevc":
            raise RuntimeError("Hardware accelerated decode requested but no stream is compatible")

        def decode(packet):
            if "poison" in name:
                os._exit(1)
            if "errs" in name and packet and packet.pts * own.time_base > 3:
                raise av.error.ExternalError(-542398533, "Generic error in an external library")
            return [self._frame(frame) for frame in own.codec_context.decode(packet)]

        stream = _Proxy(own, codec_context=_Proxy(own.codec_context, decode=decode))
        return _Proxy(
            real,
            streams=_Proxy(real.streams, video=[stream], best=lambda _: stream),
            demux=lambda _: real.demux(own),
            seek=lambda offset, stream: real.seek(offset, stream=own),
        )

    def _frame(self, frame):
        own = av.VideoFormat("p010le" if "p10" in frame.format.name else "nv12")

        def reformat(**options):
            self.downloads += 1
            downloaded = frame.reformat(format=own, threads=1).reformat(**options)
            if self.gives_black:
                downloaded = av.VideoFrame(frame.width, frame.height, frame.format.name)
                for plane in downloaded.planes:
                    plane.update(bytes(plane.buffer_size))
            return downloaded

        return _Proxy(frame, _WITHOUT_DOWNLOAD, sw_format=own, reformat=reformat)
