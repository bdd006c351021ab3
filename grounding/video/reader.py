"""Decoding with PyAV: every frame that a player would show, and what went wrong."""

import math
import os
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import chain, compress, takewhile
from operator import attrgetter
from types import TracebackType
from typing import IO, Self

import av

from grounding.choices import Decoder
from grounding.errors import VideoError
from grounding.io.storage import Location
from grounding.video.clock import LONGEST_PICTURE_S, Clock
from grounding.video.containers import MAX_PIXELS, open_container, opened_aside
from grounding.video.dates import stated_time
from grounding.video.hls import JOIN_HLS, is_hls_start
from grounding.video.ordering import with_sorted_stamps
from grounding.video.picture import Display
from grounding.video.skipping import Fetch, Packet, Skipper, StreamFrame
from grounding.video.streams import choose_stream, frame_rate, is_raw
from grounding.video.truncation import is_cut_short
from grounding.video.values import CLOCK_GAP, CLOCK_REPAIRED, RATE_ASSUMED, UNREAD_STREAM

_SEEK_BEYOND_S = 5.0
_SEEKABLE_FORMATS = ("mov", "matroska", "mpegts")
_LEAST_BYTES_A_SECOND, _LONGEST_FILE_S = 100, 7 * 86400
_PACKETS_IN_ORDER = 32  # after so many rising timestamps, they may be in the order of decoding
_LONGEST_LEAD_IN = 2000  # frames from a key frame to the time that was sought


class SeekError(Exception):
    """This part of the file cannot be read by itself. The file must be read from its start."""


@dataclass(frozen=True, slots=True)
class ShownFrame:
    number: int
    time_s: float
    fetch: Fetch  # a decoder may put off its work until this is called
    position: int | None = None  # of its packet in the file
    gap_start_s: float | None = None  # nothing was recorded from then until this frame


class VideoReader:
    """Iterates once over a video's frames. Afterwards `damage` says what was skipped, if any."""

    decoder = Decoder.PYAV
    display: Display

    def __init__(self, file: IO[bytes], *, threads: int = 1) -> None:
        self.damage: str | None = None
        self.frame_count = 0
        self.duration_s = 0.0
        self._threads = threads
        self._file, self._size_bytes = file, file.seek(0, os.SEEK_END)
        self._cut_short = is_cut_short(file)
        self._start()
        self.stated_time = stated_time(self.container, self.stream, file)
        self._unit_s = float(self.stream.time_base or 0)
        rate, self._is_rate_assumed = frame_rate(self.container, self.stream)
        self.interval_s = 1 / rate
        self._clock = self.new_clock()
        self._demux_fault: str | None = None
        self._faults = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        self.close()

    def close(self) -> None:
        self.container.close()

    @property
    def claimed_duration_s(self) -> float | None:
        """What the header says. It may plan the work, but no answer may rest on it.

        None also where nearly all of that must be a gap, since its segments would be empty.
        """
        duration_s = (self.container.duration or 0) / av.time_base
        longest_s = max(self._size_bytes / _LEAST_BYTES_A_SECOND, LONGEST_PICTURE_S)
        return duration_s if 0 < duration_s <= min(longest_s, _LONGEST_FILE_S) else None

    @property
    def header_notes(self) -> tuple[str, ...]:
        holds = {RATE_ASSUMED: self._is_rate_assumed, UNREAD_STREAM: self._has_other_film}
        return tuple(compress(holds, holds.values()))

    @property
    def notes(self) -> tuple[str, ...]:
        """Those of the header, and of the frames read so far."""
        holds = {CLOCK_GAP: self._clock.has_gap, CLOCK_REPAIRED: self._clock.is_repaired}
        return (*compress(holds, holds.values()), *self.header_notes)

    @property
    def is_cut_short(self) -> bool:
        """A fragmented MP4 may only show it once it has been read."""
        entries = self.stream.index_entries
        if "mp4" in self.container.format.name and len(entries):
            return entries[-1].pos + entries[-1].size > self._size_bytes
        return self._cut_short

    @property
    def can_seek(self) -> bool:
        return self.container.format.name.startswith(_SEEKABLE_FORMATS) and self._unit_s > 0

    @property
    def kind(self) -> tuple[object, ...]:
        """All that a hardware decoder's support may turn on."""
        codec = self.stream.codec_context
        shape = codec.width, codec.height, codec.pix_fmt, codec.color_range, codec.field_order
        return codec.name, codec.profile, *shape

    def __iter__(self) -> Iterator[ShownFrame]:
        return self.frames()

    def frames(self, *, skip: bool = False) -> Iterator[ShownFrame]:
        """With `skip`, frames that are not sampled may be left undecoded until they are fetched."""
        yield from self._shown(self._packets(), self.new_clock(), skip)
        if self.frame_count == 0:
            if not self.damage and is_hls_start(self._file):
                raise VideoError("no_frames", f"it only starts an HLS recording. {JOIN_HLS}")
            cause = f": {self.damage}" if self.damage else ""
            raise VideoError("no_frames", f"no frame of the video could be decoded{cause}")

    def frames_from(self, start_s: float, *, skip: bool = False) -> Iterator[ShownFrame]:
        """Likewise from a key frame at or before that time, which gets the number 0.

        Times are the timestamps less the first, so it raises `SeekError` at any that needs repair.
        """
        packets, clock = self._packets(), self.new_clock()
        if start_s > 0:
            next(self._shown(packets, clock, skip=False), None)
            if clock.origin_s is None or not clock.follows_stamps:
                raise SeekError
            packets, clock = self._seek(clock.origin_s, start_s), self.new_clock(clock.origin_s)
            self.frame_count = 0
        for shown in self._shown(packets, clock, skip):
            is_lost = shown.time_s < start_s and shown.number > _LONGEST_LEAD_IN
            if is_lost or not clock.follows_stamps:
                raise SeekError
            if shown.number == 0 and start_s > 0:
                self.damage = None  # pictures that lean on those before the key frame
            yield shown
        if self.frame_count == 0:
            raise SeekError

    def frames_between(self, start_s: float, end_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """Part of the video, with the times that `frames` gives."""
        for shown in self._frames_reaching(start_s):
            if shown.time_s >= end_s - 1e-6:
                return
            if shown.time_s >= start_s - 1e-6:
                yield shown.time_s, shown.fetch()

    def new_clock(self, origin_s: float | None = None) -> Clock:
        flags = av.format.Flags(self.container.format.flags)
        resets = bool(flags & av.format.Flags.ts_discont)
        return Clock(
            interval_s=self.interval_s, unit_s=self._unit_s, resets=resets, origin_s=origin_s
        )

    def stamps(self) -> Generator[int, None, None]:
        """The packets' decoding timestamps. Nothing is decoded, and an MP4 is not even read."""
        entries = self.stream.index_entries
        if "mp4" in self.container.format.name and 0 < self.stream.frames == len(entries):
            yield from (entry.timestamp for entry in entries)
            return
        with opened_aside(self._file) as container, suppress(av.FFmpegError):
            packets = container.demux(container.streams[self.stream.index])
            yield from (packet.dts for packet in packets if packet.dts is not None)

    def _frames_reaching(self, start_s: float) -> Iterator[ShownFrame]:
        """A repair moves every later time, so it seeks only past timestamps that need none."""
        given_s = -1.0
        if self.can_seek and start_s > _SEEK_BEYOND_S and self._is_sound_until(start_s):
            with suppress(SeekError):
                for shown in self.frames_from(start_s - 1):
                    given_s = shown.time_s
                    yield shown
                return
            self.close()
            self._start()
        yield from (shown for shown in self.frames() if shown.time_s > given_s + 1e-6)

    def _is_sound_until(self, end_s: float) -> bool:
        clock = self.new_clock()
        with closing(self.stamps()) as stamps:
            for _, time_s, _ in clock.times(stamps, int):
                if clock.is_repaired or time_s > end_s:
                    break
        return not clock.is_repaired

    def _start(self) -> None:
        self.container = self._open(self._file)
        try:
            self.stream, self._has_other_film = choose_stream(self.container, self._file)
        except (VideoError, OSError):
            self.container.close()
            raise
        self.stream.codec_context.thread_count = self._threads
        self.stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}

    def _open(self, file: IO[bytes]) -> av.container.InputContainer:
        return open_container(file)

    def _fetcher(self, frame: av.VideoFrame) -> Callable[[], av.VideoFrame]:
        return lambda: frame

    def _shown(self, packets: Iterable[Packet], clock: Clock, skip: bool) -> Iterator[ShownFrame]:
        self._clock = clock
        unit_s = 0.0 if is_raw(self.container) else self._unit_s
        self._in_order = _PACKETS_IN_ORDER
        frames = with_sorted_stamps(self._decode(packets, clock, skip), self._may_be_shuffled)
        for frame, time_s, gap_start_s in clock.times(frames, attrgetter("stamp")):
            if not hasattr(self, "display"):
                self.display = Display(frame.fetch(), self.stream.sample_aspect_ratio)
            self.duration_s = time_s + clock.credible(frame.duration * unit_s)
            self.frame_count += 1
            yield ShownFrame(self.frame_count - 1, time_s, frame.fetch, frame.position, gap_start_s)

    def _may_be_shuffled(self) -> bool:
        return self._in_order >= _PACKETS_IN_ORDER and self.stream.codec_context.has_b_frames

    def _seek(self, origin_s: float, time_s: float) -> Iterator[Packet]:
        """A transport stream has no index, and may need several tries to find a key frame."""
        stamp, back_s = (origin_s + time_s) / self._unit_s, 0.0
        while True:
            with suppress(av.FFmpegError):
                self.container.seek(int(stamp - back_s / self._unit_s), stream=self.stream)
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
            for packet in self.container.demux(self.stream):
                if packet.size:
                    yield packet
        except av.InvalidDataError:
            self._demux_fault = "the container is damaged"
        except av.FFmpegError as error:
            # Some of these are `OSError`s too, but the file's own errors come as it raised them.
            if isinstance(error, MemoryError):
                raise
            self._demux_fault = f"the container is damaged ({error.strerror})"

    def _decode(self, packets: Iterable[Packet], clock: Clock, skip: bool) -> Iterator[StreamFrame]:
        form = self.container.format.name
        # AVI stores no presentation times; frames leave the decoder in step with decoding times.
        by_dts = form == "avi"
        skipper = Skipper(self.stream.codec_context, clock, self._unit_s)
        positions: dict[int | None, int | None] = {}
        last_stamp = -math.inf
        for packet in chain(skipper.choose(packets) if skip and not by_dts else packets, [None]):
            faults = self._faults
            if packet is None and self._demux_fault:
                self._note(self._demux_fault)
            if packet is not None:
                positions[packet.pts] = packet.pos
                if packet.pts is not None:
                    self._in_order = self._in_order + 1 if packet.pts >= last_stamp else 0
                    last_stamp = packet.pts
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
        if self.is_cut_short:
            self._note("the file is cut short")

    def _decode_packet(self, packet: "Packet | None") -> Iterator[av.VideoFrame]:
        try:
            frames = self.stream.codec_context.decode(packet)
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


def read_display(video: Location) -> Display:
    """It decodes one frame."""
    with video.open() as file, VideoReader(file) as reader:
        next(iter(reader))
        return reader.display
