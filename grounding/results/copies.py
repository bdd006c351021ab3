"""The user's own files that hold hits: exports, reports, clips and labels. They are only named."""

import hashlib
import html
import json
import mimetypes
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.pictures import slug
from grounding.video.traces import Trace

EXPORTS = ".grounding-exports"  # in an output or an index: where its hits have been written to
_BLOCK_BYTES, _OVERLAP_BYTES = 8 << 20, 8192


def record_export(place: Location, spec: Mapping[str, Any], folder: OutputFolder | None) -> None:
    """Where the output or index cannot be written to, it goes unrecorded."""
    homes = [Location.parse(spec["index"])] if spec.get("index") else []
    homes += [folder.location] if folder else []
    name = hashlib.sha256(str(place).encode()).hexdigest()[:16]
    for home in homes:
        with suppress(OSError):
            if home.exists() and not place.path.startswith(f"{home.path}/"):
                (home / EXPORTS / name).write(str(place).encode())


def recorded_exports(home: Location) -> Iterator[Location]:
    for name in (home / EXPORTS).names():
        with suppress(OSError, ValueError, InputError):
            yield Location.parse((home / EXPORTS / name).read().decode())


def mentioning(
    places: Iterable[Location], videos: Collection[Trace], ignored: Collection[Location]
) -> list[Location]:
    """The files or folders among these that refer to one of the videos."""
    names = {name for video in videos for name in video[:3] if name}
    forms = {form.encode() for n in names for form in (n, json.dumps(n)[1:-1], html.escape(n))}
    in_paths = {f"/{v.id}" for v in videos} | {f"--{slug(v.id)}.mp4" for v in videos}

    def mentions(file: Location) -> bool:
        if file in ignored:
            return False
        if any(part in str(file) for part in in_paths):
            return True
        with suppress(OSError, pa.ArrowException):
            if file.name.endswith(".parquet"):
                rows = pq.ParquetFile(file.open_for_arrow()).read(["video", "content_hash"])
                return any(not names.isdisjoint(column.to_pylist()) for column in rows.columns)
            kind = mimetypes.guess_type(file.name)[0] or ""
            return not kind.startswith(("image/", "video/")) and _holds(file, forms)
        return False

    return [place for place in dict.fromkeys(places) if any(map(mentions, files_in(place)))]


def files_in(place: Location) -> list[Location]:
    if place.info().is_file:
        return [place]
    return [Location(place.scheme, i.path) for i in place.entries(recursive=True) if i.is_file]


def _holds(file: Location, forms: Collection[bytes]) -> bool:
    with file.open() as data:
        text = b""
        while block := data.read(_BLOCK_BYTES):
            text = text[-_OVERLAP_BYTES:] + block
            if any(form in text for form in forms):
                return True
    return False
