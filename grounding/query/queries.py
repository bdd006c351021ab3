"""Queries, from the command line or a file."""

import hashlib
import json
import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import time, timedelta
from typing import Any

from grounding.errors import InputError
from grounding.io.excerpts import excerpt, shown
from grounding.io.query_columns import QUERY_COLUMNS
from grounding.io.storage import Location, printable
from grounding.io.tables import TableRow, read_rows
from grounding.language.reading import read_sentence
from grounding.language.values import Reading
from grounding.stgrn.graph.windows import TimeRange
from grounding.video.finding import SUFFIXES

MAX_QUERIES = 200_000
MAX_SENTENCE_CHARACTERS = 1_000
_MAX_TIME_CHARACTERS = 100  # more digits could overflow to infinity
_FILE_SUFFIXES = SUFFIXES | set(
    ".txt .csv .tsv .json .jsonl .parquet .yaml .xlsx .jpg .png".split()
)


@dataclass(frozen=True, slots=True)
class Query:
    id: str
    sentence: str
    video: str | None
    start_s: float | None
    end_s: float | None
    reading: Reading = field(compare=False, repr=False)
    where: str = field(compare=False, repr=False)

    @property
    def range_s(self) -> TimeRange:
        return self.start_s or 0.0, math.inf if self.end_s is None else self.end_s

    def record(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("id", "sentence", "video", "start_s", "end_s")
        }


def read_queries(sentences: Sequence[str | dict[str, Any]], file: str | None) -> list[Query]:
    rows = [
        TableRow(f"query {number}", {"sentence": item} if isinstance(item, str) else item)
        for number, item in enumerate(sentences, 1)
    ]
    rows += read_rows(Location.parse(file), key="sentence", columns=QUERY_COLUMNS) if file else []
    if not rows:
        raise InputError(
            f"{file} holds no queries."
            if file
            else "give a sentence with -q, or a file with --queries."
        )
    if len(rows) > MAX_QUERIES:
        raise InputError(
            f"there are {len(rows):,} queries; the limit is {MAX_QUERIES:,}. Split the job."
        )
    queries: dict[str, Query] = {}
    for row in rows:
        query = _query(row)
        first = queries.setdefault(query.id, query)
        if first is not query and _text(row, "id"):  # with no id, a repeat is the same query
            raise InputError(f'{row.where} repeats the id "{excerpt(query.id)}" of {first.where}.')
    return list(queries.values())


def _query(row: TableRow) -> Query:
    sentence, video = _text(row, "sentence"), _text(row, "video")
    if sentence is None:
        raise InputError(f"{row.where} has no sentence.")
    if len(sentence) > MAX_SENTENCE_CHARACTERS:
        raise InputError(
            f"{row.where} has {len(sentence):,} characters; the limit is "
            f"{MAX_SENTENCE_CHARACTERS:,}."
        )
    if _is_path(sentence):
        raise InputError(
            f'{row.where}: "{excerpt(sentence)}" is a file, not a sentence. Give a file of '
            "sentences with --queries, and videos before the options."
        )
    start_s, end_s = seconds(row, "start_s"), seconds(row, "end_s")
    if end_s is not None and end_s <= (start_s or 0):
        raise InputError(
            f"{row.where}: end_s ({end_s:g}) must come after start_s ({start_s or 0:g})."
        )
    try:
        reading = read_sentence(sentence)
    except InputError as error:
        raise InputError(f"{row.where}: {error}.") from error
    digest = hashlib.sha256(json.dumps([sentence, video, start_s, end_s]).encode()).hexdigest()
    return Query(
        _text(row, "id") or digest[:12], sentence, video, start_s, end_s, reading, row.where
    )


def _is_path(sentence: str) -> bool:
    suffix = os.path.splitext(sentence)[1].lower()
    return suffix in _FILE_SUFFIXES or (
        bool({".", "/"} & set(sentence)) and os.path.isfile(sentence)
    )


def _text(row: TableRow, name: str) -> str | None:
    value = row.cells.get(name)
    if isinstance(value, list | dict):
        raise InputError(f"{row.where}: {name} must be text, not {shown(value)}.")
    if isinstance(value, float):  # how data frames hold whole numbers and gaps
        value = None if math.isnan(value) else f"{value:.15g}"
    if isinstance(value, bytes):  # Parquet's text, where its writer did not mark it so
        value = printable(os.fsdecode(value))
    text = "" if value is None else str(value).strip()
    if name == "video":  # the bytes of a name that is not UTF-8, as Python holds them
        text = re.sub("[\udc80-\udcff]+", lambda found: printable(found[0]), text)
    return text.encode("utf-8", "replace").decode() or None


def seconds(row: TableRow, name: str) -> float | None:
    """From a number, "1,5", "1:30" or "00:01:30.5"."""
    value = row.cells.get(name)
    if isinstance(value, timedelta):
        value = value.total_seconds()
    text = (
        value.isoformat()
        if isinstance(value, time)
        else _text(TableRow(row.where, {name: value}), name)
    )
    if text is None or text.lower() in ("na", "nan", "null", "none"):  # a data frame's empty cell
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f'{row.where}: {name} "{text}" could be {text.replace(",", ".")} or '
            f"{text.replace(',', '')} seconds. Write it in one of those ways."
        )
    form = re.fullmatch(
        r"(?:(?:(\d+):)?(\d+):)?\+?(\d+(?:[.,]\d*)?(?:e[+-]?\d{1,2})?|[.,]\d+) ?s?",
        _ungrouped(text.lower()),
    )
    if form is None or len(text) > _MAX_TIME_CHARACTERS:
        raise InputError(
            f'{row.where}: {name} "{excerpt(text)}" is not a time. Write seconds (90.5) or '
            "00:01:30.5."
        )
    hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in form.groups())
    return 3600 * hours + 60 * minutes + rest


def _ungrouped(number: str) -> str:
    """Without a mark between thousands that can be nothing else: "1 200", "1_200", "1,200.5"."""
    form = re.fullmatch(r"[1-9]\d{0,2}([\s_.,])\d{3}(?:\1\d{3})*((?!\1)[.,]\d+)?", number)
    return number.replace(form[1], "") if form and (form[2] or form[1] not in ".,") else number
