"""A search's hits as a table or a file, which other commands then take as they take an output."""

import atexit
import json
import shutil
import tempfile
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.ownership import foreign_file
from grounding.io.storage import Location
from grounding.io.tables import read_record_lines
from grounding.results.folder import JOB, OutputFolder, new_part_name
from grounding.results.hits import OF_VIDEO, Hit
from grounding.results.rewriting import parquet_bytes
from grounding.results.schema import FORMAT_VERSION, TUBES, VIDEOS

_FACTS = [name for name in OF_VIDEO if name != "recorded_at"]
HITS = pa.schema([*TUBES, ("start_at", pa.timestamp("us", "UTC")), *map(VIDEOS.field, _FACTS)])
_TIMES = ("start_at", "first_found_at")
_SETTINGS = b"grounding"  # in a file's metadata: the index and the model of its search
_NEEDED = (*TUBES.names[: TUBES.names.index("parts")], "duration_s", "width", "height")
_FILLED = ("video_id", "video", "query_id", "sentence", "rank", "score", "found")  # never null


def hits_table(hits: Iterable[Hit]) -> pa.Table:
    return pa.Table.from_pylist(list(map(_with_times, hits)), HITS)


def save_hits(hits: Iterable[Hit], file: Location, settings: dict[str, Any]) -> None:
    """`settings` are keys of a job spec."""
    if file.exists() and file.info().size and not _is_saved_hits(file):
        raise foreign_file(file)
    schema = HITS.with_metadata({_SETTINGS: json.dumps(settings)})
    file.write(parquet_bytes(schema, (hits_table([hit]) for hit in hits)))


def open_hits(path: str) -> OutputFolder:
    """A job's output, or a file of hits laid out as one in a temporary folder."""
    file = Location.parse(path)
    if not file.info().is_file:
        return OutputFolder.of_job(path)
    try:
        table, settings = _read(file)
        tubes, videos = table.select(TUBES.names), _videos(table)
    except (pa.ArrowException, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{file} is not a file of hits that grounding saved ({error}).") from error
    atexit.register(shutil.rmtree, scratch := tempfile.mkdtemp(prefix="grounding-hits-"))
    folder, part = OutputFolder(Location.parse(scratch)), new_part_name()
    for kind, rows in (("tubes", tubes), ("videos", videos)):
        (folder.location / kind / part).write(parquet_bytes(rows.schema, [rows]))
    record = {"format_version": FORMAT_VERSION, "spec": settings}
    (folder.location / JOB).write(json.dumps(record).encode())
    folder.home, folder.name = file.parent, file.name
    return folder


def _read(file: Location) -> tuple[pa.Table, dict[str, Any]]:
    if file.name.lower().endswith(".parquet"):
        table = pq.read_table(pa.BufferReader(file.read()))
        rows, settings = table.to_pylist(), (table.schema.metadata or {}).get(_SETTINGS, b"{}")
    else:
        rows, settings = [_with_times(json.loads(x)) for _, x in read_record_lines(file)], b"{}"
    rows = [{k: v for k, v in row.items() if v is not None or k not in _FILLED} for row in rows]
    if lacking := next((name for row in rows for name in _NEEDED if name not in row), None):
        raise InputError(
            f'the hits in {file} have no "{lacking}". Save them again with: grounding search … -o '
            "HITS.parquet"
        )
    filled = [{"parts": [], "notes": []} | row for row in rows]
    return pa.Table.from_pylist(filled, HITS), dict(json.loads(settings))


def _videos(table: pa.Table) -> pa.Table:
    videos = {}
    for hit in table.drop_columns(["boxes", "parts"]).to_pylist():
        at = hit["start_at"] and hit["start_at"] - timedelta(seconds=hit["start_s"])
        notes = [note for note in hit["notes"] if note != hit["note"]]
        videos[hit["video_id"]] = hit | {"status": "ok", "recorded_at": at, "notes": notes}
    return pa.Table.from_pylist(list(videos.values()), VIDEOS)


def _with_times(hit: Hit) -> Hit:
    return hit | {name: datetime.fromisoformat(hit[name]) for name in _TIMES if hit.get(name)}


def _is_saved_hits(file: Location) -> bool:
    try:
        return _SETTINGS in (pq.read_schema(pa.BufferReader(file.read())).metadata or {})
    except (pa.ArrowException, OSError):
        return False
