"""What has happened to an archive since its output was last written: moves, renames and losses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import nsmallest
from itertools import compress
from typing import Any

from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.results.identity import VideoRow, find_renamed, is_gone
from grounding.results.schema import GONE
from grounding.video.content import Hashes
from grounding.video.finding import VideoFile

_NAMED = 3


@dataclass(slots=True)
class ArchiveChanges:
    """Each is by the id that its row has now."""

    edits: dict[str, dict[str, Any]] = field(default_factory=lambda: defaultdict(dict))
    gone: set[str] = field(default_factory=set)

    @property
    def moved_ids(self) -> set[str]:
        return {name for name, edit in self.edits.items() if "video" in edit}

    def applied(self, row: VideoRow) -> VideoRow:
        edit = self.edits.get(row["video_id"])
        return row | edit if edit else row


def find_changes(
    videos: list[VideoFile],
    rows: Mapping[str, VideoRow],
    roots: Iterable[Location],
    hashes: Hashes,
    asked_the_same: Callable[[list[tuple[VideoRow, VideoFile]]], Iterable[bool]],
) -> ArchiveChanges:
    """`videos` are all that the sources hold, each with its row's id if it has a row.

    Only a video from under these sources' `roots` can be gone. The output may also hold those of
    a disk that is not plugged in today.
    """
    changes, listed = ArchiveChanges(), {video.id for video in videos}
    elsewhere = [v for v in videos if v.id in rows and rows[v.id]["video"] != v.address]
    has_left = parallel_map(lambda video: is_gone(rows[video.id]), elsewhere)
    moved = [video for video, left in zip(elsewhere, has_left, strict=True) if left]
    for video in moved:
        changes.edits[video.id]["video"] = video.address

    unlisted = [row for name, row in rows.items() if name not in listed]
    new = [video for video in videos if video.id not in rows]
    renamed = find_renamed(new, unlisted, hashes)
    for row, video in compress(renamed, asked_the_same(renamed)):
        changes.edits[row["video_id"]] |= {"video_id": video.id, "video": video.address}

    unlisted = [row for row in unlisted if row["video_id"] not in changes.edits]
    folders = {_as_folder(str(root)) for root in roots} | _old_folders(moved, rows, unlisted)
    suspects = [r for r in unlisted if GONE in r["notes"] or not folders.isdisjoint(_folders(r))]
    verdicts = zip(suspects, parallel_map(is_gone, suspects), strict=True)
    changes.gone = {row["video_id"] for row, verdict in verdicts if verdict}
    for name, row in rows.items():
        if (name in changes.gone) != (GONE in row["notes"]):
            changes.edits[name]["notes"] = sorted(set(row["notes"]) ^ {GONE})
    return changes


def describe_gone(video_ids: Collection[str], *, prune: bool) -> str:
    names = ", ".join(nsmallest(_NAMED, video_ids)) + ", …" * (len(video_ids) > _NAMED)
    fate = "--prune drops their rows" if prune else "their rows stay until you run with --prune"
    return f"{len(video_ids):,} videos are gone from the archive ({names}); {fate}"


def _old_folders(
    moved: list[VideoFile], rows: Mapping[str, VideoRow], unlisted: list[VideoRow]
) -> set[str]:
    """Those from which most videos have moved here. The rest have been lost on the way."""
    arrived = Counter(rows[v.id]["video"].removesuffix(v.path_in_source) for v in moved)
    missing = Counter(folder for row in unlisted for folder in _folders(row) if folder in arrived)
    return {folder for folder, count in arrived.items() if count > missing[folder]}


def _folders(row: VideoRow) -> list[str]:
    address = row["video"]
    return [address[: place + 1] for place, character in enumerate(address) if character == "/"]


def _as_folder(address: str) -> str:
    return address.rstrip("/") + "/"
