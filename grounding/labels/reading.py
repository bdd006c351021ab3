"""Known answers, and the JSON Lines form in which users give them."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Self
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, model_validator

from grounding.errors import InputError
from grounding.geometry import Floats, interpolate
from grounding.io.columns import Column, Columns
from grounding.io.excerpts import excerpt
from grounding.io.ownership import is_replaceable
from grounding.io.query_columns import QUERY_COLUMNS, SECONDS
from grounding.io.storage import Location
from grounding.io.tables import read_record_lines
from grounding.labels.records import read_record

SPAN = Column("span_s", f"span{SECONDS}")
_COLUMNS = (
    # Beside a `span_s`, a `start_frame` or the like restates the span, so it is only unused.
    *(replace(column, refused_names=()) for column in QUERY_COLUMNS),
    Column("group"),
    SPAN,
    Column("boxes"),
    Column("content_hash"),
)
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
    has_own_id: bool = True  # or else `id` only tells its place in the file
    content_hash: str | None = None  # of its footage; with none, it is matched by `video` alone

    @property
    def is_wrong_hit(self) -> bool:
        """It says that the thing is not in its boxes, and nothing of the rest of the picture."""
        return self.span_s is None and len(self.boxes) > 0

    def boxes_at(self, times_s: Floats) -> Floats:
        return interpolate_boxes(self.boxes, times_s)


def sentence_key(sentence: str) -> str:
    """Case, spacing and a final full stop do not tell two sentences apart."""
    return " ".join(normalize("NFKC", sentence).casefold().split()).rstrip(" .。")


def default_group(sentence: str | None) -> str:
    return "questions" if (sentence or "").rstrip().endswith("?") else "statements"


def interpolate_boxes(keys: Floats, times_s: Floats) -> Floats:
    return interpolate(times_s, keys[:, 0], keys[:, 1:])


@dataclass(slots=True)
class BadRecords:
    """Records that cannot be used. They are counted and named, never dropped in silence."""

    lines: list[str] = field(default_factory=list)

    def add(self, where: str, problem: object) -> None:
        self.lines.append(excerpt(f"{where}: {problem}", 600))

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
    content_hash: str | None = None
    start_s: Annotated[float, Field(ge=0)] | None = None
    end_s: float | None = None
    span_s: tuple[float, float] | None
    boxes: list[tuple[float, float, float, float, float]] | None = None

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.span_s and self.span_s[0] >= self.span_s[1]:
            raise ValueError("span_s must end after it starts")
        if any(x2 < x1 or y2 < y1 for _, x1, y1, x2, y2 in self.boxes or ()):
            raise ValueError("each box must be [time_s, x1, y1, x2, y2] with x1 <= x2 and y1 <= y2")
        return self


def label_columns(file: Location) -> Columns:
    return Columns(_COLUMNS, file.name)


def read_label(line: str, where: str, columns: Columns) -> Label:
    record = read_record(_Record, line.strip("\0"), where, columns)  # a crash may leave those
    return Label(
        id=record.id or where,
        group=record.group or (default_group(record.sentence) if record.span_s else "absent"),
        sentence=record.sentence,
        video=(record.video or "").strip() or None,  # as a query file is read
        range_s=(record.start_s or 0.0, np.inf if record.end_s is None else record.end_s),
        span_s=record.span_s,
        boxes=np.array(sorted(record.boxes or ()), float).reshape(-1, 5),
        has_own_id=bool(record.id),
        content_hash=(record.content_hash or "").strip() or None,
    )


def standing_labels(
    lines: Iterable[tuple[str, str]], columns: Columns, bad: BadRecords
) -> list[Label]:
    """From where each line stands and its text. Of two with one id, the later stands."""
    by_id: dict[str, Label] = {}
    for where, line in lines:
        try:
            label = read_label(line, where, columns)
        except InputError as error:
            bad.lines.append(str(error))
            continue
        if by_id.pop(label.id, None):
            bad.add(where, f'the id "{excerpt(label.id)}" is repeated, and this line replaces it')
        by_id[label.id] = label
    return list(by_id.values())


def read_labels(path: str, bad: BadRecords) -> list[Label]:
    file = Location.parse(path)
    labels = standing_labels(read_record_lines(file), columns := label_columns(file), bad)
    columns.warn_of_unused()
    return labels
