"""Videos that are answered from the index alone, with no file at hand."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.io.storage import Location
from grounding.jobs.planning.changes import ArchiveChanges
from grounding.jobs.spec import JobSpec
from grounding.query.models import stored_index
from grounding.query.searcher import why_empty
from grounding.results.identity import VideoRow, video_of
from grounding.results.schema import GONE
from grounding.video.finding import VideoFile
from grounding.video.walking import Exclusions


@dataclass(slots=True)
class StoredVideos:
    files: list[VideoFile] = field(default_factory=list)
    records: dict[str, CatalogueVideo] = field(default_factory=dict)  # by their files' ids

    def add(self, file: VideoFile, record: CatalogueVideo) -> None:
        self.files.append(file)
        self.records[file.id] = record


def catalogued_videos(spec: JobSpec) -> list[CatalogueVideo]:
    if not spec.index:
        return []
    (catalogue := catalogue_of(stored_index(spec.model, spec.index))).refresh()
    if not (spec.sources or catalogue.videos):
        raise InputError(why_empty(Location.parse(spec.index)))
    return catalogue.distinct_videos()


def whole_index(
    videos: Iterable[CatalogueVideo], rows: Mapping[str, VideoRow], exclusions: Exclusions
) -> tuple[StoredVideos, ArchiveChanges]:
    """Each video with its row's id, or else with one that no row has."""
    stored, changes, videos = StoredVideos(), ArchiveChanges(), list(videos)
    id_at = {row["video"]: name for name, row in rows.items()}
    claimed = {id_at.get(video.address) for video in videos}
    for video in videos:
        if (name := id_at.get(video.address)) is None:
            name, namesake = video.id, rows.get(video.id)
            if namesake and name not in claimed and video.holds(namesake["content_hash"] or ""):
                changes.edits[name]["video"] = video.address
            elif namesake:
                name = video.address
        sizes = {"size_bytes": 0, "modified_ns": 0}
        file = video_of(rows.get(name, sizes) | {"video_id": name, "video": video.address})
        if not exclusions.match(file.location, file.root):
            stored.add(file, video)
    return stored, changes


def of_rows(videos: Iterable[CatalogueVideo], rows: Iterable[VideoRow]) -> StoredVideos:
    """Those of these rows that the index has."""
    stored, by_content = StoredVideos(), {video.content_hash: video for video in videos}
    for row in rows:
        if video := by_content.get(row["content_hash"]):
            at = row["recorded_at"] and row["recorded_at"].isoformat()  # a copy may have another
            facts = replace(video.facts, recorded_at=at)
            stored.add(video_of(row), replace(video, facts=facts, is_gone=GONE in row["notes"]))
    return stored
