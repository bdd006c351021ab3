"""Hits cut out of their videos as plain clips, with a manifest that says what each one is."""

import csv
import hashlib
import io
import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

import av

from grounding.errors import GroundingError, VideoError
from grounding.io.ownership import foreign_file, is_replaceable, require_replaceable
from grounding.io.storage import Location
from grounding.io.times import clock, iso_time
from grounding.results.exports.tables import csv_line
from grounding.results.exports.values import HitsByVideo
from grounding.results.hits import Hit
from grounding.results.locating import VideoLocator
from grounding.results.pictures import slug
from grounding.video.containers import open_container
from grounding.video.cutting import cut

MANIFEST = "manifest.csv"
COMMENT = "Cut by grounding"
_OF_CLIP = ("clip", "clip_sha256", "clip_start_s", "clip_end_s", "clip_start_at", "is_copy")
_OF_HIT = ("video_id", "video", "content_hash", "sentence", "start_s", "end_s", "score", "verdict")
_SIGNATURE = rb"\xef\xbb\xbfclip,clip_sha256,"
log = logging.getLogger(__name__)

Row = dict[str, object]


@dataclass(slots=True)
class _Stretch:
    start_s: float
    end_s: float
    hits: list[Hit]


def cut_clips(
    hits: Iterable[Hit], locator: VideoLocator, folder: Location, margin_s: float
) -> Iterator[Location | None]:
    """Each clip as it is written; None for one that could not be. Earlier clips stay listed."""
    require_replaceable(folder / MANIFEST, _SIGNATURE)
    earlier, rows = _read_manifest(folder), list[Row]()
    try:
        for video, own in HitsByVideo(hits):
            for stretch in _stretches(own, margin_s):
                try:
                    rows += _cut(stretch, locator.locate(video), folder)
                except (GroundingError, OSError, av.FFmpegError) as error:
                    log.warning("no clip of %s: %s", video["video_id"], error)
                    yield None
                else:
                    yield folder / str(rows[-1]["clip"])
    finally:
        others = set(folder.names()) - {row["clip"] for row in rows}
        _write_manifest(folder, [row for row in earlier if row["clip"] in others] + rows)


def clip_name(hit: Hit, start_s: float, end_s: float) -> str:
    """With the time on the clock if the video has one, and else the time within it."""
    at = _clock_time(hit, start_s)
    when = f"{at:%Y-%m-%dT%H-%M-%S}Z" if at else clock(start_s).replace(":", "-")
    own = hashlib.sha256(repr((hit["video_id"], hit["content_hash"], start_s, end_s)).encode())
    return f"{slug(hit['video_id']) or 'video'}--{when}--{own.hexdigest()[:6]}"


def forgotten_clips(folder: Location, is_forgotten: Callable[[Row], bool]) -> list[Location]:
    """Of a folder that has a manifest."""
    rows = _read_manifest(folder) if is_replaceable(folder / MANIFEST, _SIGNATURE) else []
    names = dict.fromkeys(str(row["clip"]) for row in rows if is_forgotten(row))
    return [folder / name for name in names if "/" not in name]


def delete_clips(folder: Location, clips: list[Location]) -> None:
    for clip in filter(_is_replaceable, clips):
        clip.delete()
    names = {clip.name for clip in clips}
    _write_manifest(folder, [row for row in _read_manifest(folder) if row["clip"] not in names])


def _stretches(hits: Iterable[Hit], margin_s: float) -> list[_Stretch]:
    """The hits come in order of time."""
    stretches: list[_Stretch] = []
    for hit in hits:
        start_s = max(hit["start_s"] - margin_s, 0.0)
        end_s = min(hit["end_s"] + margin_s, hit["duration_s"])
        if not stretches or start_s > stretches[-1].end_s:
            stretches.append(_Stretch(start_s, end_s, []))
        stretches[-1].end_s = max(stretches[-1].end_s, end_s)
        stretches[-1].hits.append(hit)
    return stretches


def _cut(stretch: _Stretch, video: Location, folder: Location) -> list[Row]:
    first, span_s = stretch.hits[0], (stretch.start_s, stretch.end_s)
    with tempfile.TemporaryFile() as data:
        if (made := cut(video, data, span_s, comment=COMMENT)) is None:
            raise GroundingError("the video is shorter than it was")
        file = folder / f"{clip_name(first, *span_s)}.{made.suffix}"
        if not _is_replaceable(file):
            raise foreign_file(file)
        data.seek(0)
        digest = hashlib.file_digest(data, "sha256").hexdigest()
        data.seek(0)
        file.write(iter(partial(data.read, 8 << 20), b""))
    at = _clock_time(first, made.start_s)
    values = file.name, digest, made.start_s, made.end_s, at and iso_time(at, "milliseconds")
    clip = dict(zip(_OF_CLIP, (*values, made.is_copy), strict=True))
    return [clip | {name: hit.get(name) for name in _OF_HIT} for hit in stretch.hits]


def _clock_time(hit: Hit, time_s: float) -> datetime | None:
    if not hit["start_at"]:
        return None
    return datetime.fromisoformat(hit["start_at"]) + timedelta(seconds=time_s - hit["start_s"])


def _is_replaceable(file: Location) -> bool:
    if not file.exists():
        return True
    try:
        with file.open() as data, open_container(data) as container:
            return COMMENT in container.metadata.values()
    except (VideoError, OSError):
        return False


def _read_manifest(folder: Location) -> list[Row]:
    file = folder / MANIFEST
    text = file.read().decode("utf-8-sig", "replace") if file.exists() else ""
    return [dict(row) for row in csv.DictReader(io.StringIO(text, newline=""))]


def _write_manifest(folder: Location, rows: list[Row]) -> None:
    columns = (*_OF_CLIP, *_OF_HIT)
    lines = map(csv_line, [columns, *([row.get(name) for name in columns] for row in rows)])
    (folder / MANIFEST).write(f"\ufeff{''.join(lines)}".encode())
