"""A line for each hit, as JSON or as CSV."""

import csv
import io
import json
from collections.abc import Iterable, Iterator

from grounding.results.evidence import parts_as_text, parts_of
from grounding.results.hits import Hit
from grounding.results.pictures import CORNERS, key_box
from grounding.results.schema import TUBES

_CSV_COLUMNS = (
    "video_id",
    "video",
    "query_id",
    "sentence",
    "rank",
    "score",
    "found",
    "start_s",
    "end_s",
)
_KEY_BOX = ("time_s", *CORNERS)
_WHERE_KNOWN = ("start_at", "notes")
_FACTS = ("duration_s", "width", "height", "fps", "frame_count")  # which other commands need
_LAST = ("verified", "verdict", "first_found_at")


def as_json_lines(hits: Iterable[Hit]) -> Iterator[str]:
    for hit in hits:
        known = {name: hit[name] for name in (*_WHERE_KNOWN, "verdict", *_FACTS) if hit.get(name)}
        yield json.dumps({name: hit[name] for name in TUBES.names} | known) + "\n"


def as_csv(hits: Iterable[Hit]) -> Iterator[str]:
    """A row for each tube, with its middle box. The mark in front tells Excel that it is UTF-8."""
    corners = (f"box_{name}" for name in _KEY_BOX)
    yield "\ufeff" + csv_line([*_CSV_COLUMNS, *corners, *_WHERE_KNOWN, "parts", *_LAST])
    for hit in hits:
        box = key_box(hit) if hit["boxes"] else {}
        cells = [*map(hit.get, _CSV_COLUMNS), *map(box.get, _KEY_BOX)]
        cells += [hit["start_at"], " ".join(hit["notes"]), parts_as_text(parts_of(hit))]
        yield csv_line([*cells, *map(hit.get, _LAST)])


def csv_line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(map(_cell, cells))
    return text.getvalue()


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, str) and (
        value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith(("\t", "\r"))
    ):
        return f"'{value}"
    return round(value, 3) if isinstance(value, float) else value
