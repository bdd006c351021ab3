"""Writing and reading the tests' videos."""

from fractions import Fraction
from functools import cache

import av
import numpy as np

from grounding.video.reader import VideoReader
from grounding.video.samples import sample_clip
from grounding.video.sampling import Sampler
from grounding.video.values import Sampling


@cache
def real_frames():
    """The 250 frames of bikes.mp4 at half size. New shots start at 30, 76, 137, 187 and 242."""
    with av.open(sample_clip("bikes.mp4")) as file:
        return [f.to_ndarray(width=320, height=136, format="rgb24") for f in file.decode(video=0)]


def write_video(
    path,
    frames,
    *,
    codec="libx264",
    rate=25,
    stamps=None,
    pix_fmt="yuv420p",
    prepare=None,
    options=None,
    muxer=None,
    tags=None,
):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=muxer or {}) as file:
        file.metadata.update(tags or {})
        stream = file.add_stream(codec, rate, options=options or {})
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = pix_fmt
        if codec != "libx264":
            stream.bit_rate = 2_000_000
        if prepare:
            prepare(stream)
        for stamp, pixels in zip(stamps or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = stamp, 1 / Fraction(rate)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def restamped(source, path, stamp_of, unit=Fraction(1, 1000)):
    """A copy whose nth packet has the timestamp `stamp_of(n)`."""
    with av.open(str(source)) as old, av.open(str(path), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        stream.time_base = unit
        for number, packet in enumerate(p for p in old.demux(video=0) if p.size):
            packet.stream, packet.time_base, packet.duration = stream, unit, 0
            packet.pts = packet.dts = stamp_of(number)
            new.mux(packet)
    return path


def cut_times(path):
    chunks, _ = sample(path)
    return np.concatenate([chunk.covers_s[chunk.cuts, 0] for chunk in chunks]).round(2).tolist()


def sample(path, patches=144, stride=1, reuse=False):
    with open(path, "rb") as file, VideoReader(file) as reader:
        sampler = Sampler(reader, Sampling(patches, stride, reuse))
        return list(sampler), sampler.facts


def pictures(chunks):
    width, height = chunks[0].size_px
    return np.concatenate([chunk.pixels[:, :height, :width] for chunk in chunks]).astype(float)
