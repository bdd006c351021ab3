"""Sequential decoding with PyAV: every frame that a player would show, and what went wrong."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from types import TracebackType
from typing import IO, Self

import av

from grounding.errors import VideoError
from grounding.video.clock import Clock
from grounding.video.picture import Display

MAX_PIXELS = 8192 * 8192
# Playlists and scripts name other files and hosts, and FFmpeg would open them.
_OPTIONS = {"protocol_whitelist": "none"}
_FALLBACK_FPS = 25
_SEEK_BEYOND_S = 5.0


@dataclass(frozen=True, slots=True)
class ShownFrame:
    number: int
    time_s: float
    fetch: Callable[[], av.VideoFrame]  # a decoder may put off its work until this is called


class VideoReader:
    """Iterates once over a video's frames. Afterwards `damage` says what was skipped, if any."""

    display: Display

    def __init__(self, file: IO[bytes], *, threads: int = 1) -> None:
        self.damage: str | None = None
        self.frame_count = 0
        self.duration_s = 0.0
        self._cut_short = _is_cut_short(file)
        self._container = _open(file)
        try:
            self._stream = _video_stream(self._container)
        except VideoError:
            self._container.close()
            raise
        self._stream.codec_context.thread_count = threads
        self._stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        self._container.close()

    @property
    def claimed_duration_s(self) -> float | None:
        """What the header says: good for a progress bar and nothing else."""
        duration = self._container.duration
        return duration / av.time_base if duration and duration > 0 else None

    def __iter__(self) -> Iterator[ShownFrame]:
        stream, form = self._stream, self._container.format
        rate = stream.guessed_rate or stream.average_rate or _FALLBACK_FPS
        clock = Clock(
            interval_s=1 / float(rate),
            jumps=bool(av.format.Flags(form.flags) & av.format.Flags.ts_discont),
        )
        unit_s = float(stream.time_base or 0)
        # AVI stores no presentation times; frames leave the decoder in step with decoding times.
        by_dts = form.name == "avi"
        for frame in self._decode():
            if self.frame_count == 0:
                self.display = Display(frame, stream.sample_aspect_ratio)
            stamp = frame.dts if by_dts else frame.pts
            time_s = clock.tick(stamp * unit_s if stamp is not None and unit_s else None)
            self.duration_s = time_s + (frame.duration * unit_s or clock.interval_s)
            self.frame_count += 1
            yield ShownFrame(self.frame_count - 1, time_s, partial(_given, frame))
        if self.frame_count == 0:
            cause = f": {self.damage}" if self.damage else ""
            raise VideoError("no_frames", f"no frame of the video could be decoded{cause}")

    def frames_between(self, start_s: float, end_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Part of the video, with times. It seeks where the format's timestamps can be trusted."""
        frames = iter(self)
        first, unit_s = next(frames), float(self._stream.time_base or 0)
        timed = ((shown.time_s, shown.fetch()) for shown in chain([first], frames))
        origin = first.fetch().pts
        indexed = self._container.format.name.startswith(("mov", "matroska"))
        if indexed and origin is not None and unit_s and start_s > _SEEK_BEYOND_S:
            self._container.seek(origin + int((start_s - 1) / unit_s), stream=self._stream)
            timed = (((f.pts - origin) * unit_s, f) for f in self._decode() if f.pts is not None)
        for time_s, frame in timed:
            if time_s >= end_s - 1e-6:
                return
            if time_s >= start_s - 1e-6:
                yield time_s, frame

    def _decode(self) -> Iterator[av.VideoFrame]:
        packets = 0
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    packets += 1
                    # Joined transport streams flag a sound packet at each seam.
                    if packet.is_corrupt and self._container.format.name != "mpegts":
                        self._note("the file is cut short or has a damaged packet")
                    yield from self._decode_packet(packet)
        except av.InvalidDataError:
            self._note("the container is damaged")
        except av.FFmpegError as error:
            if isinstance(error, OSError | MemoryError):
                raise
            self._note(f"the container is damaged ({error.strerror})")
        yield from self._decode_packet(None)
        indexed = len(self._stream.index_entries) if "mp4" in self._container.format.name else 0
        if self._cut_short or packets < indexed:
            self._note("the file is cut short")

    def _decode_packet(self, packet: "av.Packet[av.VideoStream] | None") -> Iterator[av.VideoFrame]:
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError as error:
            # A recording that starts between key frames is whole from its first picture on.
            if self.frame_count or not isinstance(error, av.InvalidDataError):
                self._note(f"a frame could not be decoded ({error.strerror})")
            return
        for frame in frames:
            if frame.is_corrupt:
                self._note("a frame is damaged")
            yield frame

    def _note(self, damage: str) -> None:
        self.damage = self.damage or f"{damage}, near {self.duration_s:.1f} s"


def _given(frame: av.VideoFrame) -> av.VideoFrame:
    return frame


def _is_cut_short(file: IO[bytes]) -> bool:
    """Matroska and AVI state their own length, and FFmpeg ends quietly when there is less."""
    head, size = file.read(128), file.seek(0, os.SEEK_END)
    file.seek(0)
    if head[:4] == b"RIFF":
        return size < int.from_bytes(head[4:8], "little") < 0xFFFFFFFF
    segment = head.find(b"\x18\x53\x80\x67") + 4
    if head[:4] != b"\x1a\x45\xdf\xa3" or not 4 <= segment < len(head):
        return False
    width = 9 - head[segment].bit_length()
    unknown = (1 << 7 * width) - 1
    return size < int.from_bytes(head[segment : segment + width]) & unknown < unknown


def _open(file: IO[bytes]) -> av.container.InputContainer:
    head = file.read(12)
    if not head:
        raise VideoError("empty_file", "the file is empty")
    file.seek(0, os.SEEK_SET)
    try:
        return av.open(file, "r", options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        if head[4:8] == b"ftyp":
            raise VideoError(
                "no_index",
                "the MP4 index is missing or damaged: the recording or the copy did not finish",
            ) from error
        raise VideoError(
            "not_a_video", f"the contents are not in any known video format ({error.strerror})"
        ) from error


def _video_stream(container: av.container.InputContainer) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams:
        holds = "only sound" if container.streams.audio else "no pictures"
        raise VideoError("no_video_stream", f"the file holds {holds}")
    best = container.streams.best("video")
    stream = next((s for s in streams if s is best), streams[0])
    if stream.codec_context is None:
        raise VideoError("unsupported_codec", "there is no decoder for the video's codec")
    if stream.width * stream.height > MAX_PIXELS:
        raise VideoError(
            "too_large",
            f"the picture is {stream.width}x{stream.height}; the limit is {MAX_PIXELS:,} pixels",
        )
    return stream
