"""A video as chunks of frames for the detector: sampled by timestamp, upright and scaled."""

import math
from collections import deque
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field
from itertools import compress, groupby

import numpy as np
from numpy.typing import NDArray

from grounding.video.cuts import (
    LONGEST_FLASH_S,
    THUMBNAIL_PX,
    Sample,
    Thumbnail,
    find_cut,
    without_flashes,
)
from grounding.video.flow import carried_frames
from grounding.video.picture import fit_to_patches, padded_side
from grounding.video.reader import ShownFrame, VideoReader
from grounding.video.segments import Span
from grounding.video.stillness import changed
from grounding.video.tiles import tiles_of
from grounding.video.values import (
    MONOCHROME,
    SAMPLE_FPS,
    SLACK_S,
    FrameChunk,
    Sampling,
    Seam,
    VideoFacts,
    tick_of,
)

_LEAD_IN_TICKS = 2  # read before a span, beyond a stride, so that its first cut and cover are known
_FRAMES_KEPT_FOR_CUTS = 16
_PADDING_GREY = 128
_GREY_LEVELS = 8  # a pixel whose channels are this close has no colour


@dataclass(slots=True)
class _DetectorFrame:
    """A frame for the detector, and the sampled frames that it stands for."""

    # [1 + tiles, H, W, 3]: the whole picture, then any tiles. Empty for a frame before the span.
    pixels: NDArray[np.uint8]
    seam: Seam
    cut: bool
    end_s: float = math.inf
    samples: list[tuple[float, int]] = field(default_factory=list)


class Sampler:
    """Iterates once over a video's chunks, in bounded memory. `facts` is complete afterwards.

    Given a span it seeks, and gives exactly the chunks that reading through would, but for their
    frame numbers, which count from the key frame that it started at.
    """

    def __init__(
        self,
        reader: VideoReader,
        sampling: Sampling,
        span: Span | None = None,
        *,
        detected_s: Container[float] | None = None,
        watch: Callable[[Iterator[FrameChunk]], Iterator[FrameChunk]] = iter,
    ) -> None:
        """`detected_s` names the frames to give, where an index already has their regions.

        The chunks pass through `watch`, which may time them.
        """
        self._watch = watch
        self._reader, self.sampling, self._span = reader, sampling, span
        self._detected_s, self._sampled = detected_s, 0
        self._has_colour = False
        self.end: Seam | None = None  # of the chunk after the span, if the video has one

    def __iter__(self) -> Iterator[FrameChunk]:
        owned = (frame for frame in self._detector_frames() if len(frame.pixels))
        groups = groupby(owned, lambda frame: self.sampling.chunk_of(frame.seam.time_s))
        return self._watch(self._chunk(list(frames)) for _, frames in groups)

    @property
    def facts(self) -> VideoFacts:
        reader = self._reader
        notes = reader.notes if self._has_colour else (*reader.notes, MONOCHROME)
        return VideoFacts(
            duration_s=reader.duration_s,
            width=reader.display.width,
            height=reader.display.height,
            frame_count=reader.frame_count,
            frames_sampled=self._sampled,
            damage=reader.damage,
            notes=tuple(sorted(notes)),
            stated_time=reader.stated_time,
        )

    def _frames(self) -> Iterator[ShownFrame]:
        if self._span is None:
            return self._reader.frames(skip=True)
        lead_in_s = (self.sampling.stride + _LEAD_IN_TICKS) / SAMPLE_FPS + LONGEST_FLASH_S
        start_s = self._span.first * self.sampling.chunk_s - lead_in_s
        return self._reader.frames_from(start_s, skip=True)

    def _samples(self) -> Iterator[Sample]:
        """The first frame at or after each tick, and the time of any cut since the last."""
        since: deque[ShownFrame] = deque(maxlen=_FRAMES_KEPT_FOR_CUTS)
        previous: Thumbnail | None = None
        next_tick = 0
        for shown in self._frames():
            since.append(shown)
            tick = tick_of(shown.time_s)
            if tick < next_tick:
                continue
            next_tick, current = tick + 1, self._thumbnail(shown)
            cut_s = None
            if shown.gap_start_s is not None:
                cut_s = shown.time_s
            elif previous is not None:
                cut_s = find_cut(previous, current, list(since), self._thumbnail)
            self._sampled += 1
            self._has_colour = self._has_colour or bool(np.ptp(current, -1).max() > _GREY_LEVELS)
            yield Sample(shown, current, cut_s)
            previous = current
            since.clear()

    def _detector_frames(self) -> Iterator[_DetectorFrame]:
        """The first sample of each stride and of each shot, each held until its end is known."""
        stride, span = self.sampling.stride, self._span or Span(0, None)
        frame: _DetectorFrame | None = None
        for taken in without_flashes(self._samples()):
            shown, cut_s = taken.shown, taken.cut_s
            sample = (shown.time_s, shown.number)
            if frame and not self._is_detected(shown.time_s, frame.seam.time_s, cut_s):
                frame.samples.append(sample)
                continue
            start_s, later = 0.0, []
            if frame:
                # Two frames' covers meet half way between them, but no further back than half a
                # stride: the earlier picture may have been held on screen.
                last_s = frame.seam.time_s
                halfway_s = shown.time_s - min(shown.time_s - last_s, stride / SAMPLE_FPS) / 2
                start_s = halfway_s if cut_s is None else cut_s
                later = [s for s in frame.samples if s[0] >= start_s - SLACK_S and s[0] > last_s]
                start_s = min(start_s, later[0][0]) if later else start_s
                frame.end_s = start_s if shown.gap_start_s is None else shown.gap_start_s
                frame.samples = [s for s in frame.samples if s not in later]
                yield frame
            seam = Seam(shown.time_s, shown.position, start_s, shown.number)
            chunk = self.sampling.chunk_of(shown.time_s)
            if span.end is not None and chunk >= span.end:
                self.end = seam
                return
            pixels = self._render(shown) if chunk >= span.first else np.empty(0, np.uint8)
            frame = _DetectorFrame(pixels, seam, cut_s is not None, samples=[*later, sample])
        if frame:
            frame.end_s = self._reader.duration_s
            yield frame

    def _is_detected(self, time_s: float, last_s: float, cut_s: float | None) -> bool:
        stride = self.sampling.stride
        if self._detected_s is None:
            return cut_s is not None or tick_of(time_s) // stride > tick_of(last_s) // stride
        return time_s in self._detected_s or tick_of(time_s) - tick_of(last_s) >= stride

    def _size_px(self) -> tuple[int, int]:
        display = self._reader.display
        return fit_to_patches(display.width, display.height, self.sampling.patches)

    def _render(self, shown: ShownFrame) -> NDArray[np.uint8]:
        display, (width, height) = self._reader.display, self._size_px()
        pictures = [display.render(shown.fetch(), width, height)]
        if len(tiles := tiles_of(display.width, display.height, self.sampling)):
            large_px = np.rint(np.divide((width, height), tiles[0, 2:])).astype(int)
            large = display.render(shown.fetch(), *large_px.tolist())
            corners = np.minimum(np.rint(tiles[:, :2] * large_px), large_px - (width, height))
            pictures += [large[y : y + height, x : x + width] for x, y in corners.astype(int)]
        return np.stack(pictures)

    def _thumbnail(self, shown: ShownFrame) -> Thumbnail:
        return self._reader.display.thumbnail(shown.fetch(), *THUMBNAIL_PX)

    def _chunk(self, frames: list[_DetectorFrame]) -> FrameChunk:
        width, height = self._size_px()
        pictures = [frame.pixels for frame in frames]
        cuts = np.array([frame.cut for frame in frames])
        fresh, carried = np.ones(len(frames), bool), []
        if self.sampling.reuse:
            fresh = changed(wholes := [p[0] for p in pictures])
            # The ends of a shot are detected, and so is a picture that stays for some frames.
            is_free = fresh & ~cuts
            carried = carried_frames(wholes, [False, *(is_free[1:-1] & is_free[2:]), False])
            fresh[[c.frame for c in carried]] = False
        picture_of = np.cumsum(fresh, dtype=np.int64) - 1
        picture_of[[c.frame for c in carried]] = picture_of[[c.near.frame for c in carried]]
        shape = (fresh.sum(), len(pictures[0]), padded_side(height), padded_side(width), 3)
        pixels = np.full(shape, _PADDING_GREY, np.uint8)
        for row, picture in enumerate(compress(pictures, fresh)):
            pixels[row, :, :height, :width] = picture
        times_s = np.full((len(frames), 2 * self.sampling.stride), np.nan)
        numbers = np.full(times_s.shape, -1, np.int64)
        for row, frame in enumerate(frames):
            count = len(frame.samples)
            times_s[row, :count], numbers[row, :count] = zip(*frame.samples, strict=True)
        return FrameChunk(
            pixels=np.ascontiguousarray(pixels[:, 0]),
            size_px=(width, height),
            picture_of=picture_of,
            times_s=np.array([frame.seam.time_s for frame in frames]),
            covers_s=np.array([(frame.seam.cover_start_s, frame.end_s) for frame in frames]),
            cuts=cuts,
            sampled_times_s=times_s,
            sampled_frames=numbers,
            seam=frames[0].seam,
            tiles=np.ascontiguousarray(pixels[:, 1:]) if pixels.shape[1] > 1 else None,
            carried=carried,
        )
