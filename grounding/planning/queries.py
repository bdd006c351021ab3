"""A job's queries, from the command line or a file, and which of them each video is asked."""

import hashlib
import json
import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import time, timedelta
from typing import Any
from unicodedata import normalize

from grounding.errors import InputError
from grounding.graph.windows import TimeRange
from grounding.io.storage import Location
from grounding.io.tables import TableRow, read_rows
from grounding.language.reading import read_sentence
from grounding.language.values import Reading
from grounding.video.finding import SUFFIXES, VideoFile

MAX_QUERIES = 200_000
MAX_QUERIES_OF_A_VIDEO = 5_000
MAX_SENTENCE_CHARACTERS = 1_000
_FILE_SUFFIXES = SUFFIXES | set(
    ".txt .csv .tsv .json .jsonl .parquet .yaml .xlsx .jpg .png".split()
)
# Columns that would change the answer if they were passed over in silence.
_NEAR_MISSES = {
    "video": ("video_id", "videos", "file", "filename", "file_name", "path"),
    "start_s": ("start", "start_time", "start_sec", "start_seconds", "from", "begin"),
    "end_s": ("end", "end_time", "end_sec", "end_seconds", "to", "stop"),
    "id": ("query_id",),
}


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
    rows += read_rows(Location.parse(file), key="sentence") if file else []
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
            raise InputError(f'{row.where} repeats the id "{query.id}" of {first.where}.')
    return list(queries.values())


class Assignment:
    """The numbers of the queries that each video is asked."""

    def __init__(self, queries: Sequence[Query], videos: Sequence[VideoFile]) -> None:
        self._everywhere = [number for number, query in enumerate(queries) if query.video is None]
        self._own: dict[str, list[int]] = defaultdict(list)
        names = VideoNames(videos)
        for number, query in enumerate(queries):
            if query.video is not None:
                self._own[names.resolve(query.video, query.where)].append(number)
        most = len(self._everywhere) + max(map(len, self._own.values()), default=0)
        if most > MAX_QUERIES_OF_A_VIDEO:
            raise InputError(
                f"{most:,} queries are asked of one video; the limit is "
                f"{MAX_QUERIES_OF_A_VIDEO:,}. "
                "Split them over several jobs that share an --index."
            )

    def asks(self, video: VideoFile) -> bool:
        return bool(self._everywhere) or video.id in self._own

    def count(self, video: VideoFile) -> int:
        return len(self._everywhere) + len(self._own.get(video.id, ()))

    def of(self, video: VideoFile) -> list[int]:
        return sorted(self._everywhere + self._own.get(video.id, []))


class VideoNames:
    """Finds a video by its id, its full path, or its path within its source."""

    def __init__(self, videos: Sequence[VideoFile]) -> None:
        counts = Counter(video.path_in_source for video in videos)
        self._ids = {v.path_in_source: v.id for v in videos if counts[v.path_in_source] == 1}
        self._ids |= {video.address: video.id for video in videos} | {v.id: v.id for v in videos}

    def resolve(self, name: str, where: str) -> str:
        # As typed, as Windows writes paths, and with accents as either kind of system stores them.
        for form in (name, name.replace("\\", "/"), normalize("NFC", name), normalize("NFD", name)):
            if found := self._ids.get(form) or self._ids.get(str(Location.parse(form))):
                return found
        alike = (
            id_
            for id_ in self._ids.values()
            if id_.lower().rpartition("/")[2].startswith(name.lower().rpartition("/")[2])
        )
        example = next(alike, next(iter(self._ids.values())))
        raise InputError(
            f'{where}: the video "{name}" is not among the sources. Give its full path, or its '
            f'path within its source, such as "{example}".'
        )


def _query(row: TableRow) -> Query:
    for name, others in _NEAR_MISSES.items():
        if name not in row.cells and (other := next((o for o in others if o in row.cells), None)):
            raise InputError(
                f'{row.where} has the column "{other}". Rename it to "{name}", or remove it.'
            )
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
            f'{row.where}: "{sentence}" is a file, not a sentence. Give a file of sentences '
            "with --queries, and videos before the options."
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
        raise InputError(f"{row.where}: {name} must be text, not {value!r}.")
    if isinstance(value, float):  # how data frames hold whole numbers and gaps
        value = None if math.isnan(value) else f"{value:.15g}"
    text = "" if value is None else str(value).strip()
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
    if text is None or text.lower() in ("na", "n/a", "nan", "null", "none"):
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f'{row.where}: {name} "{text}" could be {text.replace(",", ".")} or '
            f"{text.replace(',', '')} seconds. Write it in one of those ways."
        )
    form = re.fullmatch(
        r"(?:(?:(\d+):)?(\d+):)?\+?(\d+(?:[.,]\d*)?(?:e[+-]?\d{1,2})?|[.,]\d+) ?s?", text.lower()
    )
    if form is None:
        raise InputError(
            f'{row.where}: {name} "{text}" is not a time. Write seconds (90.5) or 00:01:30.5.'
        )
    hours, minutes, rest = (float((part or "0").replace(",", ".")) for part in form.groups())
    return 3600 * hours + 60 * minutes + rest
