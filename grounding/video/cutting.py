"""Part of a video as a file of its own, with its sound: copied as it is, or encoded again."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from operator import attrgetter
from typing import IO, Any

import av

from grounding.io.storage import Location
from grounding.video.picture import BT601
from grounding.video.reader import VideoReader
from grounding.video.sound import RATE, sound_between
from grounding.video.values import CLOCK_REPAIRED, RATE_ASSUMED, SLACK_S

_TIME_BASE = Fraction(1, 90000)
_FORMATS = {"mp4": "mp4", "mov": "mov", "mkv": "matroska"}  # by suffix; cameras' G.711 needs MOV
_BEST_QUALITY = {"preset": "veryfast", "crf": "17"}
_SOUND_LAG_S = 2.0  # how far behind its pictures a file may store their sound


@dataclass(frozen=True, slots=True)
class Cut:
    start_s: float  # in the whole video. A copy starts at a key frame
    end_s: float
    suffix: str = "mp4"
    is_copy: bool = False


def cut(
    video: Location, target: IO[bytes], span_s: tuple[float, float], *, comment: str = ""
) -> Cut | None:
    """A copy if the file allows one. None if nothing was recorded then."""
    for suffix in _FORMATS:
        try:
            if made := _copy(video, target, span_s, suffix, comment):
                return made
        except (av.FFmpegError, ValueError):  # that container cannot hold these streams
            pass
        target.seek(0)
        target.truncate()
    return encode(video, target, span_s, _BEST_QUALITY, comment=comment)


def encode(
    video: Location,
    target: IO[bytes],
    span_s: tuple[float, float],
    options: Mapping[str, str],
    *,
    longest_side_px: float = math.inf,
    comment: str = "",
) -> Cut | None:
    """As H.264 and AAC in MP4. Frames keep their times, whatever the rate."""
    with video.open() as file, video.open() as aside, VideoReader(file, threads=0) as reader:
        frames = reader.frames_between(*span_s)
        if (first := next(frames, None)) is None:
            return None
        display, start_s = reader.display, first[0]
        scale = min(longest_side_px / max(display.width, display.height), 1)
        size = [max(2 * round(side * scale / 2), 2) for side in (display.width, display.height)]

        def pictures() -> Iterator[av.VideoFrame]:
            for time_s, frame in chain([first], frames):
                upright = av.VideoFrame.from_ndarray(display.render(frame, *size), "rgb24")
                upright.pts, upright.time_base = round((time_s - start_s) / _TIME_BASE), _TIME_BASE
                yield upright

        sound = sound_between(aside, start_s, span_s[1], _origin_s(reader, *first))
        first_sound = next(sound, None)
        with av.open(target, "w", "mp4") as out:
            out.metadata["comment"] = comment
            seen = out.add_stream("libx264", options=dict(options), width=size[0], height=size[1])
            seen.pix_fmt, seen.codec_context.colorspace = "yuv420p", BT601  # as RGB is converted
            seen.time_base = seen.codec_context.time_base = _TIME_BASE
            streams: dict[type, Any] = {av.VideoFrame: seen}
            if first_sound:
                streams[av.AudioFrame] = out.add_stream("aac", RATE, layout="stereo")

            def mux(stream: Any, frame: object = None) -> None:
                for packet in stream.encode(frame):
                    if stream is seen:  # it counts for the last alone
                        packet.duration = round(reader.interval_s / _TIME_BASE)
                    out.mux(packet)

            sounds = chain([first_sound] if first_sound else [], sound)
            for frame in heapq.merge(pictures(), sounds, key=attrgetter("time")):
                mux(streams[type(frame)], frame)
            for stream in streams.values():
                mux(stream)
    return Cut(start_s, span_s[1])


def _origin_s(reader: VideoReader, time_s: float, frame: av.VideoFrame) -> float | None:
    """The timestamp of the video's start, going by this frame. None if they cannot be trusted."""
    # Such a file as AVI does not say in which order reordered frames are shown.
    is_shuffled = reader.stream.codec_context.has_b_frames and not reader.can_seek
    if frame.pts is None or is_shuffled or {CLOCK_REPAIRED, RATE_ASSUMED} & set(reader.notes):
        return None
    return frame.pts * float(reader.stream.time_base or 0) - time_s


def _copy(
    video: Location, target: IO[bytes], span_s: tuple[float, float], suffix: str, comment: str
) -> Cut | None:
    with video.open() as file, VideoReader(file, threads=0) as reader:
        first = next(reader.frames_between(*span_s), None)
        source, pictures = reader.container, reader.stream
        if first is None or (origin_s := _origin_s(reader, *first)) is None:
            return None
        if (key := _key_frame(reader, origin_s, origin_s + first[0])) is None:
            return None
        seek_s, key_s = key
        zero_s, end_s = max(key_s, origin_s), origin_s + span_s[1]
        source.seek(int(seek_s / (pictures.time_base or 1)), stream=pictures)
        with av.open(target, "w", _FORMATS[suffix]) as out:
            out.metadata["comment"] = comment
            streams = {
                s: out.add_stream_from_template(s) for s in (pictures, *source.streams.audio)
            }
            for packet in (packet for packet in source.demux(*streams) if packet.size):
                if packet.pts is None or (unit := packet.time_base) is None:
                    raise ValueError("a packet has no time")
                shown_s, read_s = packet.pts * unit, (packet.dts or packet.pts) * unit
                if read_s >= end_s + _SOUND_LAG_S:
                    break
                first_s = key_s if packet.stream is pictures else zero_s
                if shown_s >= first_s - SLACK_S and read_s < end_s:
                    packet.pts -= (shift := round(zero_s / unit))
                    packet.dts = None if packet.dts is None else packet.dts - shift
                    packet.stream = streams[packet.stream]
                    out.mux(packet)
    return Cut(zero_s - origin_s, span_s[1], suffix, is_copy=True)


def _key_frame(reader: VideoReader, origin_s: float, stamp_s: float) -> tuple[float, float] | None:
    """Where to seek, and the timestamp of the last key frame up to this one.

    A transport stream has no index, and may need several tries.
    """
    stream, back_s = reader.stream, 1.0
    unit = float(stream.time_base or 1)
    while True:
        seek_s, key_s = stamp_s - back_s, None
        reader.container.seek(int(seek_s / unit), stream=stream)
        for packet in reader.container.demux(stream):
            if packet.pts is None or (packet.dts or packet.pts) * unit > stamp_s + SLACK_S:
                break
            if packet.is_keyframe and packet.pts * unit <= stamp_s + SLACK_S:
                key_s = packet.pts * unit
        if key_s is not None:
            return seek_s, key_s
        if seek_s < origin_s:
            return None
        back_s *= 4
