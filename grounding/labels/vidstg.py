"""VidSTG as published: its annotation files, and VidOR's trajectory files for the boxes."""

import gzip
import json
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.errors import InputError
from grounding.labels.reading import BadRecords, Label

_FORMS = {"captions": "declarative", "questions": "interrogative"}
_MALFORMED = (KeyError, TypeError, ValueError, IndexError, ZeroDivisionError)


@dataclass(frozen=True, slots=True)
class Relation:
    """One of VidOR's relations: key boxes of both sides, as in `Label`, for as long as it holds."""

    subject: NDArray[np.float64]
    predicate: str
    thing: NDArray[np.float64]


def read_json(path: Path) -> Any:
    try:
        data = path.read_bytes()
        return json.loads(gzip.decompress(data) if path.suffix.lower() == ".gz" else data)
    except RecursionError:
        raise InputError(f"cannot read {path}: it is nested too deeply.") from None
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(
            f"cannot read {path}: {getattr(error, 'strerror', None) or error}."
        ) from error


class Trajectories:
    """A folder of VidOR's per-video files, at any depth."""

    def __init__(self, folder: str) -> None:
        self._files = {path.stem: path for path in Path(folder).rglob("*.json")}
        if not self._files:
            raise InputError(f"there are no trajectory files (VIDEO.json) in {folder}.")

    def read(self, video: str) -> dict[str, Any]:
        if video not in self._files:
            raise InputError(f"there is no trajectory file {video}.json")
        return read_json(self._files[video])

    def relations(self, video: str, bad: BadRecords, *, step: int = 6) -> list[Relation]:
        record, found = self.read(video), []
        for number, item in enumerate(record.get("relation_instances", ())):
            try:
                frames = range(item["begin_fid"], item["end_fid"], step)
                subject, thing = (
                    _track(record, item[f"{side}_tid"], frames, record["fps"])
                    for side in ("subject", "object")
                )
                found.append(Relation(subject, item["predicate"], thing))
            except _MALFORMED as error:
                bad.add(f"{video}.json relation {number}", _describe(error))
        return found


def read_vidstg(path: str, trajectories: Trajectories | None, bad: BadRecords) -> Iterator[Label]:
    """Without trajectories the labels have spans and no boxes.

    A segment is read as half-open, as TubeDETR reads it, so that figures are comparable.
    """
    records = read_json(Path(path))
    if not isinstance(records, list):
        raise InputError(f"{path} is not one of VidSTG's annotation files, which hold a list.")
    by_video = defaultdict(list)
    for number, record in enumerate(records):
        by_video[str(record.get("vid")) if isinstance(record, dict) else ""].append(
            (number, record)
        )
    for video, numbered in by_video.items():
        try:
            boxes = trajectories.read(video) if trajectories else None
        except InputError as error:
            for number, _ in numbered:
                bad.add(f"{Path(path).name} record {number}", error)
            continue
        for number, record in numbered:
            try:
                yield from list(_labels(record, f"{video}-{number}", boxes))
            except _MALFORMED as error:
                bad.add(f"{Path(path).name} record {number}", _describe(error))


def _labels(record: dict[str, Any], name: str, boxes: dict[str, Any] | None) -> Iterator[Label]:
    fps = float(record["fps"])
    segment, span = (
        (record[key]["begin_fid"], record[key]["end_fid"])
        for key in ("used_segment", "temporal_gt")
    )
    if span[1] <= span[0] or segment[1] <= segment[0]:
        raise ValueError("a span ends before it starts")
    for key, form in _FORMS.items():
        for number, item in enumerate(record[key]):
            yield Label(
                id=f"{name}-{key[0]}{number}",
                group=form,
                sentence=item["description"],
                video=(boxes or {}).get("video_path", f"{record['vid']}.mp4"),
                range_s=(segment[0] / fps, segment[1] / fps),
                span_s=(span[0] / fps, span[1] / fps),
                boxes=_track(boxes, item["target_id"], range(*span), fps)
                if boxes
                else np.empty((0, 5)),
                fps=fps,
                has_own_id=False,
            )


def _track(record: dict[str, Any], tid: int, frames: range, fps: float) -> NDArray[np.float64]:
    keys = [
        (frame / fps, *(item["bbox"][corner] for corner in ("xmin", "ymin", "xmax", "ymax")))
        for frame, items in zip(
            frames, record["trajectories"][frames.start : frames.stop : frames.step], strict=False
        )
        for item in items
        if item["tid"] == tid
    ]
    if not keys:
        raise ValueError(f"object {tid} has no box in its span")
    return np.array(keys, float)


def _describe(error: Exception) -> str:
    return f"it lacks {error}" if isinstance(error, KeyError) else str(error)
