"""What the coordinator and the actors tell each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from grounding.choices import Decoder, EngineName
from grounding.io.storage import Location
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import JudgedHits
from grounding.video.content import Content
from grounding.video.finding import VideoFile
from grounding.video.segments import Span
from grounding.video.values import Sampling

if TYPE_CHECKING:  # link and select actors start faster without these
    from grounding.bundles.manifest import Manifest
    from grounding.index.catalogue import CatalogueVideo
    from grounding.index.cataloguing import Listing
    from grounding.index.indexer import Split
    from grounding.index.store import RegionIndex
    from grounding.query.tube_check import TubeCheck
    from grounding.results.schema import VideoRows
    from grounding.stgrn.config import ModelConfig

Role = Literal["decode", "nvdec", "model", "link", "select"]
Handle = Any  # of a Ray actor


@dataclass(frozen=True, slots=True)
class ActorSettings:
    """The same for every video of a job."""

    sampling: Sampling
    view_px: int
    decoder: Decoder
    segment_s: float
    limits: TubeLimits
    only_found: bool
    stgrn: "ModelConfig | None"  # None where the training-free answer is final
    index: "RegionIndex"
    # If so, the user asked for no index, and each long video has its own in a folder of this one.
    is_index_private: bool
    environment: dict[str, str] = field(default_factory=dict)
    # By content hash, and then by sentence.
    judged: dict[str, dict[str, JudgedHits]] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ModelSource:
    manifest: "Manifest"  # with only the files that workers need
    location: Location
    # Object references to a bundle on the driver's own disk, for nodes that cannot see it there.
    files: dict[str, Any]
    engine: EngineName
    training_free: bool
    verified: Path | None = None  # the folder that the driver checked, if actors share its machine
    tube_check: "TubeCheck | None" = None  # where the actors are given GPUs


@dataclass(frozen=True, slots=True)
class ActorInfo:
    """What an actor says once it has started."""

    node: str
    engine: str = ""
    reason: str = ""  # why a model actor has that engine, or why an NVDEC actor cannot work
    gpu: str | None = None  # its card, as CUDA_VISIBLE_DEVICES names it


@dataclass(frozen=True, slots=True)
class StageActors:
    """The actors that a decoder sends its work through."""

    model: Handle
    link: list[Handle]
    select: list[Handle]


@dataclass(frozen=True, slots=True)
class TaskQuery:
    id: str
    sentence: str
    range_s: tuple[float, float]


@dataclass(frozen=True, slots=True)
class Work:
    """What a decoder is given: one segment to look at, or else a whole video to answer for."""

    video: VideoFile
    span: Span | None = None
    may_split: bool = True
    on_cpu: bool = False  # NVDEC has tried it
    content: Content | None = None  # as an earlier piece of work on this video found it
    listed_hash: str | None = None  # the content that the catalogue has for this path
    stored: "CatalogueVideo | None" = None  # answer from this entry, and never open the file


@dataclass(frozen=True, slots=True)
class VideoResult:
    rows: "VideoRows"
    decoder: Decoder | None = None  # if it decoded anything
    from_index: bool = False
    note: str | None = None  # for the user, once
    listing: "Listing | None" = None  # for the catalogue


@dataclass(frozen=True, slots=True)
class SegmentResult:
    decoder: Decoder | None  # if it decoded anything
    needs_whole_file: bool = False  # seeking cannot be trusted, so one decoder must read it through


@dataclass(frozen=True, slots=True)
class Failure:
    """The video was not done, perhaps through no fault of its own."""

    # "lost_actor" is the loss of a model, link or select actor; "crash" and "hang" are the
    # decoder's own; "nvdec" is what the card could not decode.
    kind: Literal["storage", "lost_actor", "crash", "hang", "internal", "nvdec", "fatal"]
    message: str


Outcome: TypeAlias = "VideoResult | Split | SegmentResult | Failure"


@dataclass(slots=True)
class WorkReport:
    """How far a decoder is with one piece of work, in seconds of video."""

    duration_s: float = 0.0  # of the whole video, as far as that is known
    looked_s: float = 0.0
    asked_s: float = 0.0
    stuck_s: float = 0.0  # how long it has waited for a frame
    chunks_waiting: int = 0


@dataclass(slots=True)
class ActorReport:
    """What an actor has done since it was last asked."""

    timings: list[tuple[str, float]] = field(default_factory=list)  # stage, seconds
    batches: list[tuple[str, int]] = field(default_factory=list)  # stage, size
    detected_frames: int = 0
    works: dict[int, WorkReport] = field(default_factory=dict)  # of a decoder, by ticket
    first_detection_at: float | None = None  # of a model actor, in seconds since the epoch
    gpus: list[tuple[str, float, int]] = field(default_factory=list)  # id, load, bytes in use
