"""What the coordinator and the actors tell each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from grounding.choices import Decoder, EngineName
from grounding.io.storage import Location
from grounding.tubes.joining import TubeLimits
from grounding.video.values import Sampling

if TYPE_CHECKING:  # link and select actors start faster without these
    from grounding.bundles.manifest import Manifest
    from grounding.regions.index import RegionIndex
    from grounding.results.schema import VideoRows

Role = Literal["decode", "model", "link", "select"]
Handle = Any  # of a Ray actor


@dataclass(frozen=True, slots=True)
class ActorSettings:
    """The same for every video of a job."""

    sampling: Sampling
    decoder: Decoder
    limits: TubeLimits
    only_found: bool
    follow_tracks: bool
    has_views: bool
    index: "RegionIndex | None"
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ModelSource:
    manifest: "Manifest"  # with only the files that workers need
    location: Location
    # Object references to a bundle on the driver's own disk, for nodes that cannot see it there.
    files: dict[str, Any]
    engine: EngineName
    training_free: bool
    verified: Path | None = None  # the folder that the driver checked, if actors share its machine


@dataclass(frozen=True, slots=True)
class ActorInfo:
    """What an actor says once it has started."""

    node: str
    engine: str = ""
    reason: str = ""


@dataclass(frozen=True, slots=True)
class StageActors:
    """The actors that a decoder sends one video through."""

    model: Handle
    link: Handle
    select: Handle


@dataclass(frozen=True, slots=True)
class VideoResult:
    rows: "VideoRows"
    from_index: bool = False
    note: str | None = None  # for the user, once


@dataclass(frozen=True, slots=True)
class Failure:
    """The video was not done, perhaps through no fault of its own."""

    # These are also the `cause` labels of a metric. "crew" is the loss of a model, link or select
    # actor; "crash" and "hang" are the decoder's own.
    kind: Literal["storage", "crew", "crash", "hang", "internal", "fatal"]
    message: str


@dataclass(slots=True)
class ActorReport:
    """What an actor has done since it was last asked."""

    timings: list[tuple[str, float]] = field(default_factory=list)  # stage, seconds
    batches: list[tuple[str, int]] = field(default_factory=list)  # stage, size
    # Of a decoder: how far it is through its video, and how long it has waited for a frame.
    video_s: float = 0.0
    share_done: float = 0.0
    stuck_s: float = 0.0
    chunks_waiting: int = 0
    first_detection_at: float | None = None  # of a model actor, in seconds since the epoch
    gpus: list[tuple[str, float, int]] = field(default_factory=list)  # id, load, bytes in use
