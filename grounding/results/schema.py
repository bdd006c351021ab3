"""The columns of a job's output, and the rows that a video adds to it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from grounding.stgrn.tubes.values import Tube
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts

FORMAT_VERSION = 1

_CORNERS = ("x1", "y1", "x2", "y2")
BOX = pa.struct(
    [
        ("time_s", pa.float64()),
        ("frame", pa.int64()),
        *((name, pa.float32()) for name in (*_CORNERS, "score")),
    ]
)
PART = pa.struct([("text", pa.string()), ("score", pa.float64())])
TUBES = pa.schema(
    [
        ("video_id", pa.string()),
        ("video", pa.string()),
        ("query_id", pa.string()),
        ("sentence", pa.string()),
        ("rank", pa.int32()),
        ("score", pa.float64()),
        ("found", pa.bool_()),
        ("start_s", pa.float64()),
        ("end_s", pa.float64()),
        ("boxes", pa.list_(pa.field("element", BOX))),
        ("content_hash", pa.string()),
        ("parts", pa.list_(pa.field("element", PART))),
        ("verified", pa.float64()),
        ("note", pa.string()),
        ("first_found_at", pa.timestamp("us", "UTC")),
    ]
)
VIDEOS = pa.schema(
    [
        ("video_id", pa.string()),
        ("video", pa.string()),
        ("status", pa.string()),
        ("error_code", pa.string()),
        ("error", pa.string()),
        ("duration_s", pa.float64()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("fps", pa.float64()),
        ("frame_count", pa.int64()),
        ("frames_sampled", pa.int64()),
        ("committed_at", pa.timestamp("us", "UTC")),
        ("size_bytes", pa.int64()),
        ("modified_ns", pa.int64()),
        ("content_hash", pa.string()),
        ("model_hash", pa.string()),
        ("recorded_at", pa.timestamp("us", "UTC")),
        ("notes", pa.list_(pa.field("element", pa.string()))),
        ("stated_time", pa.struct([("at", pa.string()), ("source", pa.string())])),
        ("time_rule", pa.struct([("zone", pa.string()), ("pattern", pa.string())])),
    ]
)
STATUSES = ("ok", "partial", "failed")
GONE = "gone"  # in `notes`: the archive no longer has the file
# Failures that are not the file's own fault. The next run tries these again without being asked.
TRANSIENT_ERROR_CODES = frozenset({"unreadable", "worker_crashed", "internal_error"})


@dataclass(frozen=True, slots=True)
class VideoRows:
    video: dict[str, Any]
    tubes: pa.Table | None


@dataclass(frozen=True, slots=True)
class QueryTubes:
    query_id: str
    sentence: str
    tubes: list[Tube]


def failed_rows(
    video: VideoFile, code: str, message: str, content_hash: str | None = None
) -> VideoRows:
    return VideoRows(
        _identity(video, content_hash) | {"status": "failed", "error_code": code, "error": message},
        None,
    )


def finished_rows(
    video: VideoFile,
    content_hash: str,
    facts: VideoFacts,
    answers: Iterable[QueryTubes],
    *,
    threshold: float,
    only_found: bool,
) -> VideoRows:
    row = _identity(video, content_hash) | {
        "status": "partial" if facts.damage else "ok",
        "error_code": "damaged" if facts.damage else None,
        "error": facts.damage,
        "duration_s": facts.duration_s,
        "width": facts.width,
        "height": facts.height,
        "fps": facts.frame_count / facts.duration_s,
        "frame_count": facts.frame_count,
        "frames_sampled": facts.frames_sampled,
        "recorded_at": datetime.fromisoformat(facts.recorded_at) if facts.recorded_at else None,
        "notes": list(facts.notes),
        "stated_time": facts.stated_time and asdict(facts.stated_time),
        "time_rule": facts.time_rule and asdict(facts.time_rule),
    }
    rows, kept = [], []
    for answer in answers:
        ranked: list[Tube | None] = [*answer.tubes] or [None]
        for rank, tube in enumerate(ranked, 1):
            found = tube is not None and tube.score >= threshold
            if only_found and not found:
                continue
            kept.append(tube)
            rows.append(
                {
                    "video_id": video.id,
                    "video": video.address,
                    "query_id": answer.query_id,
                    "sentence": answer.sentence,
                    "rank": rank,
                    "score": tube.score if tube else 0.0,
                    "found": found,
                    "start_s": tube.start_s if tube else None,
                    "end_s": tube.end_s if tube else None,
                    "content_hash": content_hash or None,
                    "parts": [part._asdict() for part in tube.parts] if tube else [],
                    "verified": tube and tube.verified,
                    "note": tube and tube.note,
                }
            )
    table = pa.Table.from_pylist(rows, TUBES)
    return VideoRows(
        row,
        table.set_column(TUBES.get_field_index("boxes"), TUBES.field("boxes"), _boxes(kept, facts)),
    )


def _identity(video: VideoFile, content_hash: str | None) -> dict[str, Any]:
    return {
        "video_id": video.id,
        "video": video.address,
        "size_bytes": video.size_bytes,
        "modified_ns": video.modified_ns,
        "content_hash": content_hash or None,
        "notes": [],
    }


def _boxes(tubes: list[Tube | None], facts: VideoFacts) -> pa.Array:
    kind, real = TUBES.field("boxes").type, [tube for tube in tubes if tube]
    if not real:
        return pa.array([[]] * len(tubes), kind)
    pixels = np.concatenate([t.boxes_xyxy for t in real]) * np.array(
        [facts.width, facts.height] * 2, np.float32
    )
    columns = [
        np.concatenate([tube.times_s for tube in real]),
        np.concatenate([tube.frames for tube in real]),
        *pixels.T,
        np.concatenate([tube.box_scores for tube in real]),
    ]
    offsets = np.cumsum([0, *(len(tube.frames) if tube else 0 for tube in tubes)], dtype=np.int32)
    return pa.ListArray.from_arrays(
        offsets, pa.StructArray.from_arrays(columns, fields=list(BOX)), kind
    )
