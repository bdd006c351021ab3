"""How well a search of many videos picks those that show each sentence."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from grounding.geometry import iou, span_iou
from grounding.io.columns import Column, Columns
from grounding.io.json_records import parse_json
from grounding.io.query_columns import ID, SECONDS, SENTENCE
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.labels.reading import SPAN
from grounding.labels.records import is_json_lines, read_record
from grounding.training.evaluation.overlaps import PredictedTube

_VERDICTS = (Column("yes"), Column("no"), Column("rivals"), Column("spans_s", f"spans{SECONDS}"))
_COLUMNS = (ID, SENTENCE, Column("group"), Column("boxes"), *_VERDICTS)
_RIGHT_IOU = 0.5
_NOTHING = PredictedTube(0.0, False, None, np.empty((0, 5)))


class ArchiveAnswer(BaseModel):
    """What is known of one sentence. Videos that it does not name are not judged."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    id: str = ""
    sentence: str | None = None
    group: str = "all"
    yes: list[str] = []
    no: list[str] = []
    rivals: list[str] = []  # the first of `yes` should outscore all of these
    boxes: dict[str, tuple[float, float, float, float]] = {}  # midway, in pixels
    spans_s: dict[str, tuple[float, float]] = {}

    @model_validator(mode="after")
    def _names_a_query(self) -> Self:
        if not (self.id or self.sentence):
            raise ValueError('an answer needs the "id" or the "sentence" of its query')
        return self

    @property
    def videos(self) -> set[str]:
        return {*self.yes, *self.no, *self.rivals, *self.boxes, *self.spans_s}


def is_archive_answers(path: str) -> bool:
    """Labels of tubes have a `span_s` on every line, and these have none."""
    if not is_json_lines(path):
        return False
    keys: set[str] = set()
    has_boxes_by_video = False
    for _, line in read_lines(Location.parse(path), quiet=True):
        with suppress(ValueError):  # told when the file is read
            if isinstance(record := parse_json(line), dict):
                keys.update(record)
                has_boxes_by_video |= isinstance(record.get("boxes"), dict)
    return not any(map(SPAN.is_meant, keys)) and (
        has_boxes_by_video or any(column.is_meant(key) for column in _VERDICTS for key in keys)
    )


def read_archive_answers(path: str) -> list[ArchiveAnswer]:
    file = Location.parse(path)
    columns = Columns(_COLUMNS, file.name)
    answers = [read_record(ArchiveAnswer, line, where, columns) for where, line in read_lines(file)]
    columns.warn_of_unused()
    return answers


def archive_figures(
    answers: Sequence[ArchiveAnswer], tube_of: Callable[[str, str], PredictedTube | None]
) -> dict[str, tuple[float, int]]:
    """Each figure's mean and count. `tube_of` takes a query's id and a video; none scores zero."""
    values: dict[str, list[float]] = defaultdict(list)
    for answer in answers:
        tubes = {video: tube_of(answer.id, video) or _NOTHING for video in answer.videos}
        yes, no, rivals = (
            [tubes[v].score for v in group] for group in (answer.yes, answer.no, answer.rivals)
        )
        figures: dict[str, list[float]] = {
            "found": [tubes[video].found for video in answer.yes],
            "false_alarms": [tubes[video].found for video in answer.no],
            "right": [_is_right(tubes[video], box) for video, box in answer.boxes.items()],
            "tIoU": [
                float(span_iou(np.array(tubes[video].span_s or (0.0, 0.0)), np.array(span_s)))
                for video, span_s in answer.spans_s.items()
            ],
        }
        if yes and rivals:
            figures["top1"] = [yes[0] > max(rivals)]
        elif yes and no:
            figures["auroc"] = [float(np.sign(np.subtract.outer(yes, no)).mean() / 2 + 0.5)]
        for name, items in figures.items():
            values[f"{answer.group}_{name}"] += items
    return {
        name: (math.fsum(items) / len(items), len(items))
        for name, items in sorted(values.items())
        if items
    }


def _is_right(tube: PredictedTube, box: Sequence[float]) -> bool:
    if not len(tube.boxes):
        return False
    return bool(iou(tube.boxes[len(tube.boxes) // 2, 1:], np.array(box)) > _RIGHT_IOU)
