"""What a job has to do: its inputs checked, and set against what its output already holds."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from grounding.bundles.manifest import Manifest
from grounding.choices import TRAINING_FREE
from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo
from grounding.io.excerpts import excerpt
from grounding.io.ownership import foreign_file, require_replaceable
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.io.tables import read_lines
from grounding.jobs.actors.messages import TaskQuery
from grounding.jobs.planning.assignment import Assignment, queries_of
from grounding.jobs.planning.changes import find_changes
from grounding.jobs.planning.indexed import indexed_check, with_last_preset
from grounding.jobs.planning.settings import (
    corrections_difference,
    model_difference,
    setting_differences,
)
from grounding.jobs.planning.stored import StoredVideos, catalogued_videos, of_rows, whole_index
from grounding.jobs.planning.times import TIME_COLUMNS, TimePlanner
from grounding.jobs.spec import JobSpec
from grounding.query.ignored import check_ignored
from grounding.query.models import model_hash_of
from grounding.query.queries import Query
from grounding.query.verifying.questions import is_question
from grounding.results.folder import CLIP_NAME, CLIPS, JOB, METRICS, METRICS_SIGNATURE, OutputFolder
from grounding.results.history import History
from grounding.results.identity import COLUMNS, VideoRow, identify, video_of
from grounding.results.schema import GONE, TRANSIENT_ERROR_CODES
from grounding.video.content import SAMPLE_HASH_LENGTH, Hashes
from grounding.video.finding import VideoFile, find_videos
from grounding.video.names import VideoNames

_COLUMNS = (
    *COLUMNS,
    *TIME_COLUMNS,
    "status",
    "error_code",
    "notes",
    "duration_s",
    "frames_sampled",
    "committed_at",
    "model_hash",
)
OWN_INDEX = "index"  # in the output of a job that needs an index and names none
_FOLDERS_NAMED = 5
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class JobPlan:
    queries: list[Query]
    assignment: Assignment
    todo: list[VideoFile]
    stored: dict[str, CatalogueVideo]  # by id, those of `todo` whose files are not to be read
    redone: set[str]  # ids of those of `todo` whose rows stay until they have new ones
    pruned: list[VideoRow]
    outdated: int  # videos that an update cannot reach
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
        self.queries, self.differences = queries_of(spec), dict[str, None]()
        if spec.verifying and not spec.index and any(is_question(q.reading) for q in self.queries):
            own = str(self.folder.location / OWN_INDEX)  # a named answer is grounded from it
            self.spec = spec = spec.model_copy(update={"index": own})
        if spec.corrections and not (file := Location.parse(spec.corrections)).exists():
            raise InputError(f"cannot read the corrections {file}: there is no such file.")
        self._check_output()
        self.ignored = check_ignored(self.queries, strict=spec.strict)
        self.listing, self._hashes = find_videos(spec.sources, spec.exclude), Hashes()
        self._listed = self._list_videos() if spec.sources else []
        self._stored, self._model_hash = StoredVideos(), ""
        self._read_output()

    def check_model(self, manifest: Manifest) -> bool:
        """Did an earlier release's form of this model begin the output?"""
        self._model_hash = model_hash_of(manifest, training_free=self.spec.model == TRAINING_FREE)
        if (job := self.folder.job()) is None:
            return False
        self._accept(model_difference(job, self.spec, manifest))
        return not (
            self.spec.index_only or self.spec.update or job["model_hash"] == self._model_hash
        )

    def check_corrections(self, record: dict[str, Any] | None) -> None:
        if job := self.folder.job():
            self._accept(corrections_difference(job, record))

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
        is_outdated = self._outdated_check()
        verdicts = parallel_map(
            lambda video: (
                is_outdated(rows[video.id])
                or not is_indexed(rows[video.id])
                or self._must_redo(video, rows[video.id])
            ),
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
        at_hand = pruned | {video.id for video in self.listed}
        away = [r for name, r in rows.items() if name not in at_hand and is_outdated(r)]
        offline = self._offline([row for row in away if row["status"] != "failed"])
        redo |= offline.records.keys()
        kept = [row for name, row in rows.items() if name not in redo and name not in pruned]
        times = TimePlanner(self.spec, rows.values())
        videos = times.with_rules(self.videos)
        for name, edit in times.edits(
            kept, videos if self.spec.sources else [], changes.gone
        ).items():
            edits[old_ids.get(name, name)] = edits.get(old_ids.get(name, name), {}) | edit
            rows[name] = rows[name] | edit
        kept = [rows[row["video_id"]] for row in kept]
        # A renamed video takes its new id first, so that its new rows replace its old ones.
        edits |= {old_ids[n]: changes.edits[old_ids[n]] for n in redo & old_ids.keys()}
        present = self.listed if self.spec.sources else []
        return JobPlan(
            queries=self.queries,
            assignment=self._assignment,
            todo=[v for v in videos if v.id in redo or v.id not in rows] + offline.files,
            stored=self._stored.records | offline.records,
            redone=redo,
            pruned=[stored[name] for name in pruned],
            outdated=sum(is_outdated(row) and row["status"] != "failed" for row in kept),
            edits={name: edit for name, edit in edits.items() if name not in pruned},
            kept=kept,
            gone=changes.gone,
            moved=len(changes.moved_ids),
            vacated={stored[name]["video"] for name in pruned | changes.moved_ids},
            present={video.address: video.id for video in present},
            came_from={
                video.address: stored[video.id]["video"]
                for video in present
                if video.id in stored and stored[video.id]["video"] != video.address
            },
            already=Counter(row["status"] for row in kept if self._counts(row)),
        )

    def _outdated_check(self) -> Callable[[VideoRow], bool]:
        """Was a row answered under other settings? An update that was cut short leaves some."""
        updated_at = History.of(self.folder.job()).updated_at
        return lambda row: bool(
            self.differences
            or (updated_at and row["committed_at"] < updated_at)
            or (self.spec.update and row["model_hash"] != self._model_hash)
        )

    def _offline(self, rows: list[VideoRow]) -> StoredVideos:
        """Outdated videos that the sources lack are answered from the index, if that has them."""
        if not rows or self.spec.videos or self.spec.limit:
            return StoredVideos()
        offline = of_rows(catalogued_videos(self.spec), rows)
        self._assignment = Assignment(self.queries, VideoNames([*self.listed, *offline.files]))
        return offline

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
        if not self.spec.sources:
            videos, exclusions = catalogued_videos(self.spec), self.listing.exclusions
            self._stored, self._changes = whole_index(videos, self._rows, exclusions)
            self.listed = self._stored.files
            self._assignment = Assignment(self.queries, names := VideoNames(self.listed))
            self.videos = self._chosen(self.listed, names)
            return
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
        """A video that has gone since the job began must not stop it."""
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
        # One that has rows is kept in, so that an update can take them away.
        asks, rows = self._assignment.asks, self._rows
        videos = [v for v in found if self.spec.index_only or asks(v) or v.id in rows]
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
        if record := self._stored.records.get(video.id):
            return row["status"] == "failed" or not record.holds(row["content_hash"])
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
        for difference in setting_differences(job, self.spec, self.queries):
            self._accept(difference)

    def _accept(self, difference: str | None) -> None:
        """Only an update may change what decides the rows."""
        if difference and not self.spec.update:
            raise InputError(
                f"{self.folder.location} holds another job: {difference}. Add --update to answer "
                "its videos again, or choose a new output folder. With --index, neither detects "
                "again."
            )
        self.differences |= {difference: None} if difference else {}
