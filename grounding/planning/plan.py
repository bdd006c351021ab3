"""What a job has to do: its inputs checked, and set against what its output already holds."""

import json
import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

from grounding.choices import TRAINING_FREE
from grounding.errors import InputError
from grounding.graph.windows import TimeRange
from grounding.io.ownership import foreign_file, require_replaceable
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.planning.ignored import check_ignored
from grounding.planning.models import has_views
from grounding.planning.queries import Assignment, Query, VideoNames, read_queries
from grounding.planning.spec import JobSpec
from grounding.results.folder import CLIP_NAME, CLIPS, JOB, METRICS, METRICS_SIGNATURE, OutputFolder
from grounding.results.identity import identify
from grounding.results.schema import TRANSIENT_ERROR_CODES
from grounding.video.finding import VideoFile, find_videos, try_content_hash

# These decide the rows, so they may not change on one output.
_FIXED = ("preset", "top_k", "threshold", "keep")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TaskQuery:
    id: str
    sentence: str
    range_s: TimeRange


@dataclass(frozen=True, slots=True)
class JobPlan:
    queries: list[Query]
    assignment: Assignment
    todo: list[VideoFile]
    redo: set[str]  # ids whose old rows must go first
    kept: list[dict[str, Any]]  # the rows of `videos` that stay

    @property
    def already(self) -> Counter[str]:
        return Counter(row["status"] for row in self.kept)

    def queries_of(self, video: VideoFile) -> dict[int, TaskQuery]:
        """By their number in the job."""
        asked = ((number, self.queries[number]) for number in self.assignment.of(video))
        return {number: TaskQuery(q.id, q.sentence, q.range_s) for number, q in asked}


class Planner:
    """Its constructor finds every fault of the input that can be found without a model."""

    def __init__(self, spec: JobSpec) -> None:
        self._spec = spec
        self.folder = OutputFolder(Location.parse(spec.output))
        self.queries = read_queries([query.model_dump() for query in spec.sentences], spec.queries)
        self._check_output()
        self.ignored = check_ignored(
            self.queries, has_views=has_views(spec.model), strict=spec.strict
        )
        self._listed = self._list_videos()
        self._read_output()

    def check_model(self, model_hash: str) -> str | None:
        """The hash of the model that began the output, if that was an earlier release's default."""
        job, name = self.folder.job(), self._spec.model
        if not job or job["model_hash"] == model_hash:
            return None
        if job["spec"]["model"] == name and name in (None, TRAINING_FREE):
            return str(job["model_hash"])
        raise self._refusal(
            f"the model was {job['spec']['model'] or 'the default'} ({job['model_hash'][:24]}) "
            f"and is now {name or 'the default'} ({model_hash[:24]})"
        )

    def plan(self) -> JobPlan:
        """Call it while holding the lease: another job may have written since the first look."""
        self._check_output()
        if self.folder.parts("videos") != self._parts:
            self._read_output()
        rows = self._rows
        seen = [video for video in self.videos if video.id in rows]
        verdicts = parallel_map(lambda video: self._must_redo(video, rows[video.id]), seen)
        redo = {video.id for video, again in zip(seen, verdicts, strict=True) if again}
        todo = [video for video in self.videos if video.id in redo or video.id not in rows]
        return JobPlan(
            self.queries,
            self._assignment,
            todo,
            redo,
            [r for i, r in rows.items() if i not in redo],
        )

    def _list_videos(self) -> list[VideoFile]:
        listing, clips = find_videos(self._spec.sources), self.folder.location / CLIPS
        if listing.passed_over:
            kinds = ", ".join(f"{n} {suffix}" for suffix, n in listing.passed_over.most_common(5))
            log.warning("passing over files that are not videos: %s", kinds)
        videos = [
            video
            for video in listing.videos
            if not (video.location.parent == clips and CLIP_NAME.fullmatch(video.location.name))
        ]
        if rendered := len(listing.videos) - len(videos):
            log.warning("passing over the %d clips that `render` wrote to %s", rendered, clips)
        return videos

    def _read_output(self) -> None:
        self._parts, rows = self.folder.parts("videos"), self.folder.videos().to_pylist()
        self._rows = {row["video_id"]: row for row in rows}
        listed = identify(self._listed, rows)
        if renamed := [
            v for v in listed if v.id not in self._rows and v.path_in_source in self._rows
        ]:
            log.warning(
                "%d videos have the name of another in this output, so they get longer ids, such "
                'as "%s"',
                len(renamed),
                renamed[0].id,
            )
        self._assignment = Assignment(self.queries, listed)
        self.videos = self._chosen(listed)

    def _chosen(self, found: list[VideoFile]) -> list[VideoFile]:
        videos = [video for video in found if self._assignment.asks(video)]
        if len(videos) < len(found):
            log.warning("leaving out the %d videos that no query names", len(found) - len(videos))
        if self._spec.videos:
            names = VideoNames(found)
            listed = {
                names.resolve(line, where)
                for where, line in read_lines(Location.parse(self._spec.videos))
            }
            videos = [video for video in videos if video.id in listed]
            if not videos:
                raise InputError(f"{self._spec.videos} names no video that a query is asked of.")
        return videos[: self._spec.limit]

    def _must_redo(self, video: VideoFile, row: dict[str, Any]) -> bool:
        if row["error_code"] in TRANSIENT_ERROR_CODES or (
            self._spec.retry_failed and row["status"] != "ok"
        ):
            return True
        if video.size_bytes != row["size_bytes"]:
            return True
        if video.modified_ns == row["modified_ns"]:
            return False
        # A copy has a new date and the same content. A file that cannot be read keeps its rows.
        return try_content_hash(video) not in (row["content_hash"], None)

    def _check_output(self) -> None:
        place, job = self.folder.location, self.folder.job()
        require_replaceable(place / METRICS, METRICS_SIGNATURE)
        if job is None:
            if (place / "tubes").entries() or (place / "videos").entries():
                raise InputError(
                    f"{place} has a tubes or videos folder but no {JOB}. Choose another output "
                    "folder."
                )
            return
        if "model_hash" not in job:  # such as a job spec
            raise foreign_file(place / JOB)
        settings = self._spec.model_dump(mode="json")
        for key in _FIXED:
            if job["spec"][key] != settings[key]:
                raise self._refusal(f"{key} was {job['spec'][key]} and is now {settings[key]}")
        asked = ({k: v for k, v in record.items() if k != "ignored"} for record in job["queries"])
        before = {json.dumps(record, sort_keys=True): record for record in asked}
        now = {json.dumps(query.record(), sort_keys=True): query.record() for query in self.queries}
        changes = [
            f'{len(keys)} {verb}, such as "{records[keys[0]]["sentence"]}" '
            f"(id {records[keys[0]]['id']})"
            for verb, records, others in (("added", now, before), ("removed", before, now))
            if (keys := [key for key in records if key not in others])
        ]
        if changes:
            raise self._refusal(f"the queries differ: {'; '.join(changes)}")

    def _refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self.folder.location} holds another job: {difference}. Choose a new output folder; "
            "with --index, a new job need not detect again."
        )
