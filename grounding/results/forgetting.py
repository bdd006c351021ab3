"""Taking videos out of an output. The rows go last, so another run can finish the work."""

import html
import json
import math
import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

from grounding.index.checks import CHECKS
from grounding.index.forgetting import INDEX_FOLDERS, delete_own_files, is_index, own_files
from grounding.io.ownership import is_replaceable
from grounding.io.storage import Location
from grounding.results import handover
from grounding.results.clips import CLIP_SIGNATURE
from grounding.results.copies import files_in
from grounding.results.folder import CLIP_NAME, JOB, OutputFolder
from grounding.results.pictures import slug, stale_pictures
from grounding.results.report import PAGE_SIGNATURE
from grounding.results.segments import drop_empty_folder, drop_segments
from grounding.results.writer import OutputWriter
from grounding.video.traces import Trace

_COLUMNS = ("video_id", "video", "content_hash", "recorded_at", "duration_s", "modified_ns")
_SHOWN_VIDEO = re.compile(r"(?:</b>|<tr><td>)<bdi>(.*?)</bdi>", re.DOTALL)  # in a report


class OutputEraser:
    def __init__(self, folder: OutputFolder) -> None:
        self.folder = folder

    @cached_property
    def traces(self) -> list[Trace]:
        def trace(row: dict[str, Any]) -> Trace:
            at, ended_s = row["recorded_at"], row["modified_ns"] / 1e9 or math.inf
            ended_s = at.timestamp() + (row["duration_s"] or 0) if at else ended_s
            return Trace(row["video_id"], row["video"], row["content_hash"] or "", ended_s)

        return list(map(trace, self.folder.videos(_COLUMNS).to_pylist()))

    def files(self, chosen: Collection[Trace]) -> list[Location]:
        """The pictures, clips, reports and checks that are to go."""
        clips = [clip for own in self._cut_clips(chosen).values() for clip in own]
        checks = [f / info.base_name for f in self._checks(chosen) for info in own_files(f)]
        return [*self._drawn(chosen), *clips, *checks]

    def erase(self, chosen: Collection[Trace], writer: OutputWriter) -> None:
        """The caller holds the lease."""
        ids = self._ids(chosen)
        for file in self._drawn(chosen):
            file.delete()
        for folder, clips in self._cut_clips(chosen).items():
            handover.delete_clips(folder, clips)
        for folder in self._checks(chosen):
            delete_own_files(folder)
        drop_segments(self.folder.location, {*ids, *(trace.id for trace in chosen)})
        drop_empty_folder(self.folder.location)
        writer.drop(ids)

    def unname(self, is_named: Callable[[str], bool], writer: OutputWriter) -> None:
        """Take the paths that `is_named` out of job.json, which only records them."""
        if job := self.folder.job():
            spec, unread = job.get("spec", {}), job.get("unread_folders", {})
            for key in spec.keys() & {"sources", "exclude"}:
                spec[key] = [path for path in spec[key] if not is_named(path)]
            job["unread_folders"] = {
                path: why for path, why in unread.items() if not is_named(path)
            }
            writer.write_file(JOB, json.dumps(job, indent=2).encode())

    @cached_property
    def other_files(self) -> list[Location]:
        """All but the rows, the checks and any index's own."""
        root = self.folder.location
        names = set(root.names()) - {"tubes", "videos", *INDEX_FOLDERS}
        places = [root / name for name in sorted(names) if not name.startswith(".")]
        return [file for place in places if not is_index(place) for file in files_in(place)]

    def _ids(self, chosen: Collection[Trace]) -> set[str]:
        places = {trace.place for trace in chosen}
        return {trace.id for trace in self.traces if trace.place in places}

    def _remaining(self, chosen: Collection[Trace]) -> list[Trace]:
        ids = self._ids(chosen)
        return [trace for trace in self.traces if trace.id not in ids]

    def _drawn(self, chosen: Collection[Trace]) -> list[Location]:
        """Whatever shows a video that will have no rows, and so also what an earlier prune left."""
        remaining = {trace.id for trace in self._remaining(chosen)}
        slugs = set(map(slug, remaining)) - set(map(slug, self._ids(chosen)))

        def is_stale(file: Location) -> bool:
            if CLIP_NAME.fullmatch(file.name):
                video = file.name.removesuffix(".mp4").partition("--")[2]
                return video not in slugs and is_replaceable(file, CLIP_SIGNATURE)
            if file.name.endswith(".html") and is_replaceable(file, PAGE_SIGNATURE):
                shown = _SHOWN_VIDEO.findall(file.read().decode(errors="replace"))
                return not remaining.issuperset(map(html.unescape, shown))
            return False

        return [*stale_pictures(self.folder, remaining), *filter(is_stale, self.other_files)]

    def _cut_clips(self, chosen: Collection[Trace]) -> dict[Location, list[Location]]:
        """By folder."""
        places = {trace.place for trace in chosen}
        contents = {h for _, h in places} - {t.content_hash for t in self._remaining(chosen)}

        def is_forgotten(row: handover.Row) -> bool:
            return row["content_hash"] in contents or (row["video"], row["content_hash"]) in places

        folders = (file.parent for file in self.other_files if file.name == handover.MANIFEST)
        return {f: clips for f in folders if (clips := handover.forgotten_clips(f, is_forgotten))}

    def _checks(self, chosen: Collection[Trace]) -> Iterator[Location]:
        root, needed = (
            self.folder.location / CHECKS,
            {t.content_hash for t in self._remaining(chosen)},
        )
        contents = {trace.content_hash for trace in chosen} - needed
        return (root / name for name in root.names() if name in contents)
