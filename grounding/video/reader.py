"""Decoding with PyAV: every frame that a player would show, and what went wrong."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from types import TracebackType
from typing import IO, Self

import av

from grounding.choices import Decoder
from grounding.errors import VideoError
from grounding.video.clock import Clock
from grounding.video.containers import MAX_PIXELS, is_cut_short, open_container, video_stream
from grounding.video.picture import Display
from grounding.video.skipping import Fetch, Packet, Skipper, StreamFrame

_FALLBACK_FPS = 25
_SEEK_BEYOND_S = 5.0
_SEEKABLE_FORMATS = ("mov", "matroska", "mpegts")
_LONGEST_LEAD_IN = 2000  # frames from a key frame to the time that was sought


class SeekError(Exception):
    """This part of the file cannot be read by itself. The file must be read from its start."""


@dataclass(frozen=True, slots=True)
class ShownFrame:
    number: int
    time_s: float
    fetch: Fetch  # a decoder may put off its work until this is called
    position: int | None = None  # of its packet in the file


class VideoReader:
    """Iterates once over a video's frames. Afterwards `damage` says what was skipped, if any."""

    decoder = Decoder.PYAV
    display: Display

    def __init__(self, file: IO[bytes], *, threads: int = 1) -> None:
        self.damage: str | None = None
        self.frame_count = 0
        self.duration_s = 0.0
        self._size_bytes = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._cut_short = is_cut_short(file)
        self._container = self._open(file)
        try:
            self._stream = video_stream(self._container)
        except VideoError:
            self._container.close()
            raise
        self._stream.codec_context.thread_count = threads
        self._stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
        self._unit_s = float(self._stream.time_base or 0)
        self._demux_fault: str | None = None
        self._faults = 0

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
        """What the header says. It may plan the work, but no answer may rest on it."""
        duration = self._container.duration
        return duration / av.time_base if duration and duration > 0 else None

    @property
    def can_seek(self) -> bool:
        return self._container.format.name.startswith(_SEEKABLE_FORMATS) and self._unit_s > 0

    @property
    def kind(self) -> tuple[object, ...]:
        """All that a hardware decoder's support may turn on."""
        codec = self._stream.codec_context
        shape = codec.width, codec.height, codec.pix_fmt, codec.color_range, codec.field_order
        return codec.name, codec.profile, *shape

    def __iter__(self) -> Iterator[ShownFrame]:
        return self.frames()

    def frames(self, *, skip: bool = False) -> Iterator[ShownFrame]:
        """With `skip`, frames that are not sampled may be left undecoded until they are fetched."""
        yield from self._shown(self._packets(), self._clock(), skip)
        if self.frame_count == 0:
            cause = f": {self.damage}" if self.damage else ""
            raise VideoError("no_frames", f"no frame of the video could be decoded{cause}")

    def frames_from(self, start_s: float, *, skip: bool = False) -> Iterator[ShownFrame]:
        """Likewise from a key frame at or before that time, which gets the number 0.

        Times are the timestamps less the first, so it raises `SeekError` at any that needs repair.
        """
        packets, clock = self._packets(), self._clock()
        if start_s > 0:
            next(self._shown(packets, clock, skip=False), None)
            if clock.origin_s is None or clock.is_repaired:
                raise SeekError
            packets, clock = self._seek(clock.origin_s, start_s), self._clock(clock.origin_s)
            self.frame_count = 0
        for shown in self._shown(packets, clock, skip):
            if clock.is_repaired or (shown.time_s < start_s and shown.number > _LONGEST_LEAD_IN):
                raise SeekError
            if shown.number == 0 and start_s > 0:
                self.damage = None  # pictures that lean on those before the key frame
            yield shown
        if self.frame_count == 0:
            raise SeekError

    def frames_between(self, start_s: float, end_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Part of the video, with times. It seeks where the format has an index."""
        indexed = self.can_seek and self._container.format.name != "mpegts"
        frames = self.frames()
        if indexed and start_s > _SEEK_BEYOND_S:
            clock = self._clock()
            next(self._shown(self._packets(), clock, skip=False), None)
            origin_s = clock.origin_s or 0.0
            self._container.seek(int((origin_s + start_s - 1) / self._unit_s), stream=self._stream)
            frames = self._shown(self._packets(), self._clock(origin_s), skip=False)
        for shown in frames:
            if shown.time_s >= end_s - 1e-6:
                return
            if shown.time_s >= start_s - 1e-6:
                yield shown.time_s, shown.fetch()

    def _open(self, file: IO[bytes]) -> av.container.InputContainer:
        return open_container(file)

    def _fetcher(self, frame: av.VideoFrame) -> Callable[[], av.VideoFrame]:
        return lambda: frame

    def _clock(self, origin_s: float | None = None) -> Clock:
        rate = self._stream.guessed_rate or self._stream.average_rate or _FALLBACK_FPS
        flags = av.format.Flags(self._container.format.flags)
        jumps = bool(flags & av.format.Flags.ts_discont)
        return Clock(interval_s=1 / float(rate), jumps=jumps, origin_s=origin_s)

    def _shown(self, packets: Iterable[Packet], clock: Clock, skip: bool) -> Iterator[ShownFrame]:
        for frame in self._decode(packets, clock, skip):
            if not hasattr(self, "display"):
                self.display = Display(frame.fetch(), self._stream.sample_aspect_ratio)
            has_stamp = frame.stamp is not None and self._unit_s
            time_s = clock.tick((frame.stamp or 0) * self._unit_s if has_stamp else None)
            self.duration_s = time_s + (frame.duration * self._unit_s or clock.interval_s)
            self.frame_count += 1
            yield ShownFrame(self.frame_count - 1, time_s, frame.fetch, frame.position)

    def _seek(self, origin_s: float, time_s: float) -> Iterator[Packet]:
        """A transport stream has no index, and may need several tries to find a key frame."""
        stamp, back_s = (origin_s + time_s) / self._unit_s, 0.0
        while True:
            with suppress(av.error.PermissionError, av.InvalidDataError, av.EOFError):
                self._container.seek(int(stamp - back_s / self._unit_s), stream=self._stream)
                packets = self._packets()
                earlier = takewhile(lambda packet: (packet.dts or 0) <= stamp, packets)
                key = next((packet for packet in earlier if packet.is_keyframe), None)
                if key is not None and key.pts is not None and key.pts <= stamp:
                    return chain([key], packets)
            if back_s > time_s:
                raise SeekError
            back_s = max(2 * back_s, 1.0)

    def _packets(self) -> Iterator[Packet]:
        self._demux_fault = None
        try:
            for packet in self._container.demux(self._stream):
                if packet.size:
                    yield packet
        except av.InvalidDataError:
            self._demux_fault = "the container is damaged"
        except av.FFmpegError as error:
            if isinstance(error, OSError | MemoryError):
                raise
            self._demux_fault = f"the container is damaged ({error.strerror})"

    def _decode(self, packets: Iterable[Packet], clock: Clock, skip: bool) -> Iterator[StreamFrame]:
        form = self._container.format.name
        # AVI stores no presentation times; frames leave the decoder in step with decoding times.
        by_dts = form == "avi"
        skipper = Skipper(self._stream.codec_context, clock, self._unit_s)
        positions: dict[int | None, int | None] = {}
        for packet in chain(skipper.choose(packets) if skip and not by_dts else packets, [None]):
            faults = self._faults
            if packet is None and self._demux_fault:
                self._note(self._demux_fault)
            if packet is not None:
                positions[packet.pts] = packet.pos
                # Joined transport streams flag a sound packet at each seam.
                if packet.is_corrupt and form != "mpegts":
                    self._note("the file is cut short or has a damaged packet")
            for frame in self._decode_packet(packet):
                fetch = self._fetcher(frame)
                for skipped in skipper.skipped_before(frame, fetch):
                    positions.pop(skipped.stamp, None)
                    yield skipped
                stamp = frame.dts if by_dts else frame.pts
                yield StreamFrame(stamp, frame.duration, positions.pop(frame.pts, None), fetch)
            if self._faults > faults:
                skipper.pause()
        entries = self._stream.index_entries
        if self._cut_short or (
            "mp4" in form and len(entries) and entries[-1].pos + entries[-1].size > self._size_bytes
        ):
            self._note("the file is cut short")

    def _decode_packet(self, packet: "Packet | None") -> Iterator[av.VideoFrame]:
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
        self._faults += 1
        self.damage = self.damage or f"{damage}, near {self.duration_s:.1f} s"
