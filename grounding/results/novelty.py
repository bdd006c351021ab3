"""Which hits are new: a hit keeps its `first_found_at` when its video is answered again."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grounding.geometry import iou
from grounding.labels.reading import sentence_key
from grounding.results.folder import OutputFolder
from grounding.results.history import History
from grounding.results.schema import TUBES, VideoRows
from grounding.video.content import is_same_content

Row = dict[str, Any]
_COLUMN = TUBES.get_field_index("first_found_at")
_CORNERS = ("x1", "y1", "x2", "y2")
_SAME_IOU = 0.8  # that it takes in a file that has grown, and so has another hash


@dataclass(frozen=True, slots=True)
class HitCounts:
    found: int
    new: int  # in the latest run, and in any unfinished ones just before it


def count_hits(folder: OutputFolder) -> HitCounts:
    since = History.of(folder.job()).new_since

    def read() -> HitCounts:
        found = new = 0
        for _, rows in folder.tube_batches(["video_id", "found", "first_found_at"]):
            times = rows["first_found_at"].filter(rows["found"])
            found += len(times)
            new += len(times.filter(pc.greater_equal(times, since))) if since else 0
        return HitCounts(found, new)

    return folder.read_steadily(read)


def with_first_found(rows: VideoRows, now: datetime, earlier: VideoRows | None) -> pa.Table:
    """A row that is no longer found keeps the time too, in case it is found again."""
    tubes = TUBES.empty_table() if rows.tubes is None else rows.tubes
    times = [now if found else None for found in tubes["found"].to_pylist()]
    if (
        earlier
        and earlier.tubes
        and (least_iou := _least_iou(rows.video, earlier.video)) is not None
    ):
        before: dict[str, list[Row]] = defaultdict(list)
        for row in earlier.tubes.filter(pc.is_valid(earlier.tubes["first_found_at"])).to_pylist():
            before[sentence_key(row["sentence"])].append(row)
        pairs = [
            (overlap, number, old)
            for number, sentence in enumerate(tubes["sentence"].to_pylist())
            for old in before.get(sentence_key(sentence), ())
            if (overlap := _overlap(tubes.slice(number, 1).to_pylist()[0], old)) >= least_iou
        ]
        matched: set[int] = set()
        for overlap, number, old in sorted(pairs, key=lambda pair: -pair[0]):
            # One old hit may have become several pieces, but another object is another hit.
            if number not in matched and (overlap > 0.5 or not old.get("is_taken")):
                times[number], old["is_taken"] = old["first_found_at"], True
                matched.add(number)
    field = TUBES.field(_COLUMN)
    return tubes.set_column(_COLUMN, field, pa.array(times, field.type))


def _least_iou(video: Row, earlier: Row) -> float | None:
    """None if the file now holds other footage."""
    if is_same_content(video["content_hash"] or "", earlier["content_hash"] or ""):
        return 0.0
    return _SAME_IOU if (video.get("duration_s") or 0) > (earlier["duration_s"] or 0) else None


def _overlap(row: Row, old: Row) -> float:
    """The mean IoU of their boxes on the frames that they share; -1 if they share none."""
    own, others = (
        {box["frame"]: [box[name] for name in _CORNERS] for box in each["boxes"]}
        for each in (row, old)
    )
    if not (shared := own.keys() & others.keys()):
        return -1.0
    return float(iou(*(np.array([boxes[n] for n in shared]) for boxes in (own, others))).mean())
