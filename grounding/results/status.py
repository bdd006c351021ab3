"""How a job is doing, read from its output folder alone, and what an index holds."""

import time
from collections import Counter
from dataclasses import dataclass, field, replace

from grounding.index.catalogue import CatalogueVideo, catalogues_in
from grounding.io.storage import Location
from grounding.results.folder import INDEXING, OutputFolder
from grounding.results.lease import UnreadableLeaseError, read_lease
from grounding.results.novelty import count_hits
from grounding.results.schema import GONE
from grounding.results.tally import tally_videos


@dataclass(frozen=True, slots=True)
class Status:
    state: str  # running, finished, interrupted, failed, dead or unknown; or indexed, with no job
    videos: int
    by_status: dict[str, int]
    failures: dict[str, int] = field(default_factory=dict)  # committed ones, by error code
    video_seconds_a_second: float | None = None
    seconds_left: float | None = None
    bottleneck: str | None = None
    host: str | None = None
    silent_s: float | None = None
    notes: dict[str, int] = field(default_factory=dict)  # how many videos have each
    unread_folders: int = 0
    indexed_videos: int | None = None  # of an index: those in its catalogue, from whichever job
    indexed_s: float | None = None
    indexed_bytes: int | None = None
    found_hits: int | None = None  # of a job that asks sentences
    new_hits: int | None = None


def read_status(output: str) -> Status:
    place = Location.parse(output)
    if (videos := _catalogued(place)) is None:
        return _of_job(OutputFolder.of_job(output))
    if any(OutputFolder(folder).job() for folder in (place, place / INDEXING)):
        status = _of_job(OutputFolder.of_job(output))
    else:
        by_status = Counter("partial" if video.facts.damage else "ok" for video in videos)
        notes = Counter(note for v in videos for note in [*v.facts.notes, *[GONE] * v.is_gone])
        status = Status("indexed", len(videos), dict(by_status), notes=dict(notes.most_common()))
    footage_s = sum(video.facts.duration_s for video in videos)
    size_bytes = sum(info.size for info in place.entries(recursive=True) if info.is_file)
    return replace(
        status, indexed_videos=len(videos), indexed_s=footage_s, indexed_bytes=size_bytes
    )


def _catalogued(index: Location) -> list[CatalogueVideo] | None:
    """None if it is no index. A video that several models have seen counts once."""
    for catalogue in (catalogues := catalogues_in(index)):
        catalogue.refresh()
    videos = {v.address: v for catalogue in catalogues for v in catalogue.distinct_videos()}
    return list(videos.values()) if catalogues else None


def _of_job(folder: OutputFolder) -> Status:
    try:
        holder = read_lease(folder.location)
    except UnreadableLeaseError:
        holder = None
    tally = tally_videos(folder)
    running = holder is not None and holder.is_running
    progress = holder.progress if holder else {}
    live = progress if running else {}
    hits = count_hits(folder) if (folder.job() or {}).get("queries") else None
    return Status(
        state="unknown"
        if not holder
        else "dead"
        if holder.state == "running" and not running
        else holder.state,
        videos=max(progress.get("videos", 0), tally.by_status.total()),
        by_status=live.get("by_status") or dict(tally.by_status),
        failures=dict(tally.by_error_code.most_common()),
        video_seconds_a_second=live.get("video_seconds_a_second"),
        seconds_left=live.get("seconds_left"),
        bottleneck=live.get("bottleneck"),
        host=holder.host if holder else None,
        silent_s=max(time.time() - holder.beat_at, 0) if holder else None,
        notes=dict(tally.by_note.most_common()),
        unread_folders=len((folder.job() or {}).get("unread_folders", ())),
        found_hits=hits.found if hits else None,
        new_hits=hits.new if hits else None,
    )
