"""What passes into and out of decoding."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

SAMPLE_FPS = 5
PATCH_PX = 32
MAX_SIDE_PATCHES = 24
CHUNK_FRAMES = 16  # detected frames in a chunk, not counting those that cuts add
MIN_SIDE_PATCHES = 8  # so that any frame has more patches than it needs regions
SLACK_S = 1e-3  # timestamps in milliseconds fall just short of a tick

# The stable words of the `notes` column.
CLOCK_GAP = "clock_gap"
CLOCK_REPAIRED = "clock_repaired"
MONOCHROME = "monochrome"
PROXY = "proxy"
RATE_ASSUMED = "rate_assumed"
UNREAD_STREAM = "unread_stream"


class TimeSource(StrEnum):
    """The words of `notes` that say where `recorded_at` came from."""

    PATTERN = "time_from_pattern"
    FRAMES = "time_from_frames"
    TIMECODE = "time_from_timecode"
    PHONE = "time_from_phone"
    PATH = "time_from_path"
    HEADER = "time_from_header"


def tick_of(time_s: float) -> int:
    """The first frame of each tick is sampled."""
    return math.floor((time_s + SLACK_S) * SAMPLE_FPS)


@dataclass(frozen=True, slots=True)
class Sampling:
    patches: int  # the most 32-pixel patches that a scaled frame may cover
    stride: int  # one sampled frame in this many gets regions
    reuse: bool = False  # a frame that shows nothing new takes the regions of a neighbour
    view_every_s: float = 1.2  # SigLIP 2 looks at one detected frame in about this long
    crops: int = 0  # and at up to this many crops of that frame's small regions
    tiles: bool = False  # the detector also looks at tiles of a large picture

    @property
    def chunk_s(self) -> float:
        return CHUNK_FRAMES * self.stride / SAMPLE_FPS

    def chunk_of(self, time_s: float) -> int:
        """Chunks lie on a fixed grid of time, so any of them can be made without those before."""
        return tick_of(time_s) // (CHUNK_FRAMES * self.stride)


@dataclass(frozen=True, slots=True)
class Seam:
    """A chunk's first detected frame. Two readers that agree on it have read on from each other."""

    time_s: float
    position: int | None  # of its packet in the file
    cover_start_s: float
    frame: int = field(compare=False)  # its number, counted from where its reader started


@dataclass(frozen=True, slots=True)
class Flow:
    moves: NDArray[np.float16]  # [S, S, 2]: how far each place goes, from 0 to 1 of the picture


@dataclass(frozen=True, slots=True)
class Source:
    frame: int  # of the chunk; the detector has its picture
    steps: list[Flow]  # from there, frame by frame


@dataclass(frozen=True, slots=True)
class Carried:
    """A frame that takes the regions of `near`, with boxes that follow the optical flow."""

    frame: int
    near: Source
    far: Source  # on its other side


@dataclass(frozen=True, slots=True)
class FrameChunk:
    """M pictures for the detector, which stand for N frames. The rest passes on to `Regions`."""

    pixels: NDArray[np.uint8]  # [M, H, W, 3], padded at the right and bottom to whole patches
    size_px: tuple[int, int]  # the picture's width and height within that
    picture_of: NDArray[np.int64]  # [N]: each frame's row in `pixels`
    times_s: NDArray[np.float64]
    covers_s: NDArray[np.float64]
    cuts: NDArray[np.bool_]
    sampled_times_s: NDArray[np.float64]
    sampled_frames: NDArray[np.int64]
    seam: Seam
    tiles: NDArray[np.uint8] | None = None  # [M, tiles, H, W, 3], each as large as a picture
    carried: Sequence[Carried] = ()


@dataclass(frozen=True, slots=True)
class StatedTime:
    """When a file itself says that its recording began, if it does."""

    at: str | None = None  # ISO 8601, with a zone only if the file gives one
    source: str | None = None  # a `TimeSource`


@dataclass(frozen=True, slots=True)
class TimeRule:
    """How the user wants a video's time to be read. None stands for what they have not said."""

    zone: str | None = None
    pattern: str | None = None

    def over(self, earlier: "TimeRule") -> "TimeRule":
        pattern = earlier.pattern if self.pattern is None else self.pattern
        return TimeRule(self.zone or earlier.zone, pattern)


@dataclass(frozen=True, slots=True)
class VideoFacts:
    """As decoded and shown, not as the header claims."""

    duration_s: float
    width: int
    height: int
    frame_count: int
    frames_sampled: int
    damage: str | None
    recorded_at: str | None = None  # ISO 8601 in UTC; `dating` sets it for one path
    notes: tuple[str, ...] = ()  # sorted
    stated_time: StatedTime | None = None  # None in what earlier releases stored
    time_rule: TimeRule | None = None  # that gave `recorded_at`

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Self:
        kinds = {"stated_time": StatedTime, "time_rule": TimeRule}
        parts: dict[str, Any] = {k: kind(**values[k]) for k, kind in kinds.items() if values.get(k)}
        parts["notes"] = tuple(values["notes"])
        return cls(**values | parts)


def joined_notes(parts: Sequence[VideoFacts]) -> tuple[str, ...]:
    """The notes of a video that was read in these segments."""
    notes = {note for part in parts for note in part.notes}
    if not all(MONOCHROME in part.notes for part in parts):
        notes.discard(MONOCHROME)
    return tuple(sorted(notes))
