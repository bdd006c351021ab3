"""Known answers, and the JSON Lines form in which users give them."""

import json
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from grounding.geometry import Floats, interpolate
from grounding.io.ownership import is_replaceable
from grounding.io.storage import Location
from grounding.io.tables import read_lines

_NAMED_IN_THE_LOG = 10
_HEADING = "Records that grounding could not use:"
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    group: str
    sentence: str | None
    video: str | None
    range_s: tuple[float, float]  # what is searched; it may end at infinity
    span_s: tuple[float, float] | None  # None where the thing is absent
    boxes: NDArray[np.float64]  # [keys, 5]: time_s, x1, y1, x2, y2, in pixels
    fps: float | None = None  # set where there is a box on every frame

    def boxes_at(self, times_s: Floats) -> Floats:
        return interpolate_boxes(self.boxes, times_s)


def interpolate_boxes(keys: Floats, times_s: Floats) -> Floats:
    return interpolate(times_s, keys[:, 0], keys[:, 1:])


@dataclass(slots=True)
class BadRecords:
    """Records that cannot be used. They are counted and named, never dropped in silence."""

    lines: list[str] = field(default_factory=list)

    def add(self, where: str, problem: object) -> None:
        self.lines.append(f"{where}: {problem}")

    def report(self, file: Location | None = None) -> None:
        """The log names the first few; `file` gets them all, or else the log does."""
        if not self.lines:
            return
        if file and not is_replaceable(file, _HEADING.encode()):
            file = None
        if file:
            file.write("\n".join([_HEADING, *self.lines, ""]).encode(errors="replace"))
        log.warning(
            "%d records cannot be used%s",
            len(self.lines),
            f"; {file} names them all" if file else "",
        )
        for line in self.lines[: _NAMED_IN_THE_LOG if file else None]:
            log.warning("%s", line)


class _Record(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)

    id: str | None = None
    group: str | None = None
    sentence: str | None = None
    video: str | None = None
    start_s: Annotated[float, Field(ge=0)] | None = None
    end_s: float | None = None
    span_s: tuple[float, float] | None
    boxes: list[tuple[float, float, float, float, float]] | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.span_s and not (self.span_s[0] < self.span_s[1] and self.boxes):
            raise ValueError("span_s must end after it starts, and come with boxes")
        if any(x2 < x1 or y2 < y1 for _, x1, y1, x2, y2 in self.boxes or ()):
            raise ValueError("each box must be [time_s, x1, y1, x2, y2] with x1 <= x2 and y1 <= y2")
        return self


def is_json_lines(path: str) -> bool:
    return path.lower().endswith((".jsonl", ".ndjson"))


def read_labels(path: str, bad: BadRecords) -> Iterator[Label]:
    seen: set[str] = set()
    for where, line in read_lines(Location.parse(path)):
        try:
            record = _Record.model_validate(json.loads(line))
        except ValidationError as error:
            problem = error.errors()[0]
            bad.add(where, f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip())
            continue
        except ValueError as error:
            bad.add(where, f"not valid JSON ({error})")
            continue
        if (name := record.id or where) in seen:
            bad.add(where, f'the id "{name}" is repeated')
            continue
        seen.add(name)
        form = "questions" if (record.sentence or "").rstrip().endswith("?") else "statements"
        yield Label(
            id=name,
            group=record.group or (form if record.span_s else "absent"),
            sentence=record.sentence,
            video=record.video,
            range_s=(record.start_s or 0.0, np.inf if record.end_s is None else record.end_s),
            span_s=record.span_s,
            boxes=np.array(sorted(record.boxes or ()), float).reshape(-1, 5),
        )
