"""What one core decodes, by codec and size.

    python -m benchmarks.decoding

This is the whole decode stage at the default preset: 25 frames a second are read, cuts are sought,
and the detector's frames are scaled. The clip is an animation with fine detail.
"""

import io
import os
import statistics
import time
from itertools import islice

import av

from grounding.choices import Preset
from grounding.video.presets import SAMPLINGS
from grounding.video.reader import VideoReader
from grounding.video.samples import sample_clip
from grounding.video.sampling import Sampler

_RATE, _FRAMES = 25, 132
_BITS_A_PIXEL = 0.08  # 4 Mbit/s at 1080p
_ENCODERS = {
    "H.264": ("libx264", {"preset": "veryfast"}, (360, 720, 1080, 2160)),
    "HEVC": ("libx265", {"preset": "ultrafast", "x265-params": "log-level=none"}, (720, 1080)),
    "VP9": ("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}, (720, 1080)),
    "AV1": ("libsvtav1", {"preset": "12"}, (720, 1080)),
}


def _encoded(encoder: str, options: dict[str, str], height: int) -> bytes:
    content, width = io.BytesIO(), height * 16 // 9
    with av.open(sample_clip("bigbuckbunny.mp4")) as source, av.open(content, "w", "mp4") as file:
        stream = file.add_stream(encoder, _RATE, options=options, width=width, height=height)
        stream.bit_rate = int(_BITS_A_PIXEL * width * height * _RATE)
        for frame in islice(source.decode(video=0), _FRAMES):
            frame.pict_type = av.video.frame.PictureType.NONE
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return content.getvalue()


def _video_seconds_a_second(content: bytes) -> float:
    started = time.process_time()
    with VideoReader(io.BytesIO(content)) as reader:
        list(Sampler(reader, SAMPLINGS[Preset.BALANCED]))
    return reader.duration_s / (time.process_time() - started)


def main() -> None:
    os.environ["SVT_LOG"] = "1"
    for name, (encoder, options, heights) in _ENCODERS.items():
        for height in heights:
            content = _encoded(encoder, options, height)
            rate = statistics.median(_video_seconds_a_second(content) for _ in range(3))
            print(f"{name:6}{height:5}p {rate:6.1f} s of video a core second")


if __name__ == "__main__":
    main()
