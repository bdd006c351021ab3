"""What a job has to do: its inputs checked, and set against what its output already holds."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from grounding.bundles.manifest import Manifest
from grounding.choices import TRAINING_FREE
from grounding.errors import InputError
from grounding.io.excerpts import excerpt
from grounding.io.ownership import foreign_file, require_replaceable
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.jobs.actors.messages import TaskQuery
from grounding.jobs.planning.assignment import Assignment, queries_of
from grounding.jobs.planning.changes import find_changes
from grounding.jobs.planning.indexed import indexed_check, with_last_preset
from grounding.jobs.planning.times import TIME_COLUMNS, TimePlanner
from grounding.jobs.spec import JobSpec
from grounding.query.ignored import check_ignored
from grounding.query.models import model_hash_of, without_scorers
from grounding.query.queries import Query
from grounding.results.folder import CLIP_NAME, CLIPS, JOB, METRICS, METRICS_SIGNATURE, OutputFolder
from grounding.results.identity import COLUMNS, VideoRow, identify, video_of
from grounding.results.schema import GONE, TRANSIENT_ERROR_CODES
from grounding.video.content import SAMPLE_HASH_LENGTH, Hashes
from grounding.video.finding import VideoFile, find_videos
from grounding.video.names import VideoNames

# These decide the rows, so they may not change on one output.
_FIXED = ("preset", "top_k", "threshold", "keep")
_COLUMNS = (
    *COLUMNS,
    *TIME_COLUMNS,
    "status",
    "error_code",
    "notes",
    "duration_s",
    "frames_sampled",
)
_FOLDERS_NAMED = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class JobPlan:
    queries: list[Query]
    assignment: Assignment
    todo: list[VideoFile]
    dropped: set[str]  # ids whose rows must go first: to be done again, or pruned
    edits: dict[str, dict[str, Any]]  # new values for rows that stay, by their present id
    kept: list[VideoRow]  # the rows of `videos` that stay, as they will be
    gone: set[str]  # ids of the videos that the archive has lost, pruned or not
    moved: int
    vacated: set[str]  # the old addresses of those that have moved or are pruned
    present: dict[str, str]  # the id of each video of the sources, by its address
    came_from: dict[str, str]  # for those that have moved or are copies, their row's old address
    # Rows by status, without those that are gone, or that are excluded and would count as failures.
    already: Counter[str]

    def queries_of(self, video: VideoFile) -> dict[int, TaskQuery]:
        """By their number in the job."""
        asked = ((number, self.queries[number]) for number in self.assignment.of(video))
        return {number: TaskQuery(q.id, q.sentence, q.range_s) for number, q in asked}


class Planner:
    """Its constructor finds every fault of the input that can be found without a model."""

    def __init__(self, spec: JobSpec) -> None:
        self.folder = OutputFolder(Location.parse(spec.output))
        self.spec = spec = with_last_preset(spec, self.folder)
        self.queries = queries_of(spec)
        if spec.corrections and not (file := Location.parse(spec.corrections)).exists():
            raise InputError(f"cannot read the corrections {file}: there is no such file.")
        self._check_output()
        self.ignored = check_ignored(self.queries, strict=spec.strict)
        self.listing, self._hashes = find_videos(spec.sources, spec.exclude), Hashes()
        self._listed = self._list_videos()
        self._read_output()

    def check_model(self, manifest: Manifest) -> str | None:
        """The hash of the model that began the output, if an earlier release made it otherwise."""
        job, name = self.folder.job(), self.spec.model
        model_hash = model_hash_of(manifest, training_free=name == TRAINING_FREE)
        if not job or job["model_hash"] == model_hash or self.spec.index_only:
            return None
        is_default = job["spec"]["model"] == name and name in (None, TRAINING_FREE)
        bundle_hash = without_scorers(job["model_hash"])
        if is_default or bundle_hash in (without_scorers(model_hash), manifest.completed_from):
            return str(job["model_hash"])
        raise self._refusal(
            f"the model was {job['spec']['model'] or 'the default'} ({job['model_hash'][:24]}) "
            f"and is now {name or 'the default'} ({model_hash[:24]})"
        )

    def check_corrections(self, record: dict[str, Any] | None) -> None:
        """`record` is what job.json would say of the verdicts that bear on this job."""
        job = self.folder.job()
        if job is None or (before := job.get("corrections")) == record:
            return
        was, now = (
            f"{sum(s['right'] + s['wrong'] for s in used['sentences']):,} verdicts "
            f"({used['hash'][:8]})"
            if used
            else "none"
            for used in (before, record)
        )
        raise self._refusal(f"the corrections were {was} and are now {now}")

    def plan(self) -> JobPlan:
        """Call it while holding the lease: another job may have written since the first look."""
        self._check_output()
        if self.folder.committed_parts() != self._parts:
            self._read_output()
        changes, stored = self._changes, self._rows
        rows = {row["video_id"]: row for row in map(changes.applied, stored.values())}
        old_ids = {e["video_id"]: name for name, e in changes.edits.items() if "video_id" in e}
        seen = [video for video in self.videos if video.id in rows]
        is_indexed = indexed_check(self.spec)
        verdicts = parallel_map(
            lambda video: not is_indexed(rows[video.id]) or self._must_redo(video, rows[video.id]),
            seen,
        )
        redo, edits = set(), dict(changes.edits)
        for video, again in zip(seen, verdicts, strict=True):
            name, row = old_ids.get(video.id, video.id), rows[video.id]
            has_new_date = video.address == row["video"] and video.modified_ns != row["modified_ns"]
            if again:
                redo.add(video.id)
                edits.pop(name, None)
            elif again is False and has_new_date:  # so that it is not read again to compare
                edits[name] = edits.get(name, {}) | {"modified_ns": video.modified_ns}
        pruned = changes.gone if self.spec.prune else set()
        kept = [row for name, row in rows.items() if name not in redo and name not in pruned]
        times = TimePlanner(self.spec, rows.values())
        videos = times.with_rules(self.videos)
        for name, edit in times.edits(kept, videos, changes.gone).items():
            edits[old_ids.get(name, name)] = edits.get(old_ids.get(name, name), {}) | edit
            rows[name] = rows[name] | edit
        kept = [rows[row["video_id"]] for row in kept]
        return JobPlan(
            queries=self.queries,
            assignment=self._assignment,
            todo=[video for video in videos if video.id in redo or video.id not in rows],
            dropped={old_ids.get(name, name) for name in redo} | pruned,
            edits={name: edit for name, edit in edits.items() if name not in pruned},
            kept=kept,
            gone=changes.gone,
            moved=len(changes.moved_ids),
            vacated={stored[name]["video"] for name in pruned | changes.moved_ids},
            present={video.address: video.id for video in self.listed},
            came_from={
                video.address: stored[video.id]["video"]
                for video in self.listed
                if video.id in stored and stored[video.id]["video"] != video.address
            },
            already=Counter(row["status"] for row in kept if self._counts(row)),
        )

    def _counts(self, row: VideoRow) -> bool:
        if row["status"] == "ok" or GONE in row["notes"]:
            return GONE not in row["notes"]
        place, listing = Location.parse(row["video"]), self.listing
        roots = (root for root in listing.roots if place.path.startswith(root.path))
        return not any(listing.exclusions.match(place, root) for root in roots)

    def _list_videos(self) -> list[VideoFile]:
        listing, clips = self.listing, self.folder.location / CLIPS
        for name, cause in list(listing.unread.items())[:_FOLDERS_NAMED]:
            log.warning("%s cannot be read (%s), so its videos are not searched", name, cause)
        if (more := len(listing.unread) - _FOLDERS_NAMED) > 0:
            log.warning("%d more folders cannot be read; %s lists them", more, JOB)
        for pattern in listing.exclusions.unused:
            log.warning('nothing matches --exclude "%s"', pattern)
        for remark in listing.remarks():
            log.warning("%s", remark)
        videos = [
            video
            for video in listing.videos
            if not (video.location.parent == clips and CLIP_NAME.fullmatch(video.location.name))
        ]
        if rendered := len(listing.videos) - len(videos):
            log.warning("passing over the %d clips that `render` wrote to %s", rendered, clips)
        return videos

    def _read_output(self) -> None:
        self._parts, rows = self.folder.committed_parts(), self.folder.videos(_COLUMNS).to_pylist()
        self._rows = {row["video_id"]: row for row in rows}
        self.listed = listed = identify(self._listed, rows, self._hashes)
        if renamed := [
            v for v in listed if v.id not in self._rows and v.path_in_source in self._rows
        ]:
            log.warning(
                "%d videos have the name of another in this output, so they get longer ids, such "
                'as "%s"',
                len(renamed),
                renamed[0].id,
            )
        self._assignment = Assignment(self.queries, names := VideoNames(listed))
        self._changes = find_changes(
            listed, self._rows, self.listing.roots, self._hashes, self._asked_the_same
        )
        self.videos = self._chosen(listed, names)

    def _check_names(self, names: VideoNames) -> None:
        """A job cannot change its queries, so a video that has since gone must not stop it."""
        if names.unmatched and self.folder.job() is None:
            raise InputError(names.describe_unmatched())
        if count := len(names.unmatched):
            name, where = names.unmatched[0]
            log.warning('%d names match no video, such as "%s" (%s)', count, excerpt(name), where)

    def _asked_the_same(self, pairs: list[tuple[VideoRow, VideoFile]]) -> Iterator[bool]:
        """A query that names a file or a folder is not asked of a video that has left it."""
        before = [video_of(row) for row, _ in pairs]
        assignment = Assignment(self.queries, VideoNames(before))
        for old, (_, new) in zip(before, pairs, strict=True):
            yield assignment.of(old) == self._assignment.of(new)

    def _chosen(self, found: list[VideoFile], names: VideoNames) -> list[VideoFile]:
        videos = [video for video in found if self.spec.index_only or self._assignment.asks(video)]
        lines = read_lines(Location.parse(self.spec.videos)) if self.spec.videos else ()
        listed = {video_id for where, line in lines for video_id in names.matching(line, where)}
        self._check_names(names)
        if len(videos) < len(found):
            log.warning("leaving out the %d videos that no query names", len(found) - len(videos))
        if self.spec.videos:
            videos = [video for video in videos if video.id in listed]
            if not videos:
                raise InputError(f"{self.spec.videos} names no video that a query is asked of.")
        return videos[: self.spec.limit]

    def _must_redo(self, video: VideoFile, row: VideoRow) -> bool | None:
        """None for a file that cannot be read to tell. It keeps its rows."""
        if row["error_code"] in TRANSIENT_ERROR_CODES or (
            self.spec.retry_failed and row["status"] != "ok"
        ):
            return True
        if video.size_bytes != row["size_bytes"]:
            return True
        if video.modified_ns == row["modified_ns"]:
            return False
        stored = row["content_hash"] or ""
        if row["status"] != "ok" and len(stored) <= SAMPLE_HASH_LENGTH:
            return True  # samples may not show a repair
        is_same = self._hashes.same(video.location, stored)  # a copy has only a new date
        return None if is_same is None else not is_same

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
        settings = self.spec.model_dump(mode="json")
        # An index takes any preset, and its catalogue says what has been done with which.
        for key in () if self.spec.index_only else _FIXED:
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
