"""Reading a job's output folder, also while the job runs."""

import json
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from grounding.errors import InputError
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.results.parts import MissingPartError, Part
from grounding.results.schema import FORMAT_VERSION, TUBES, VIDEOS

JOB = "job.json"
INDEXING = "indexing"  # in an index, the output of `grounding index`
METRICS, METRICS_SIGNATURE = "metrics.prom", rb"# HELP grounding_"
CLIPS = "clips"  # where `render` writes by default
CLIP_NAME = re.compile(r"\d{3,}-[a-z0-9-]*--[a-z0-9-]*\.mp4")
_PART_NAME = re.compile(r"part-(0|\d{8}T\d{6}-[0-9a-f]{8})\.parquet")
# It holds no rows, and lets readers find the columns before any video is done.
EMPTY_PART = "part-0.parquet"
JOURNAL = ".grounding-journal.json"
_ADDED: dict[str, Any] = {"recorded_at": None, "notes": [], "stated_time": None, "time_rule": None}
_ADDED_TO_TUBES: dict[str, Any] = {"parts": [], "verified": None, "note": None}
_READS, _THREADS = 4, 4
Result = TypeVar("Result")


class OutputFolder:
    def __init__(self, location: Location) -> None:
        self.location = location
        self.home = location  # where what is made from it goes by default
        self.name = location.name

    @classmethod
    def of_job(cls, path: str) -> "OutputFolder":
        folder = cls(Location.parse(path))
        if folder.job() is None and (folder := cls(folder.location / INDEXING)).job() is None:
            raise InputError(f"{path} is not a job's output: it has no {JOB}.")
        return folder

    def job(self) -> dict[str, Any] | None:
        file = self.location / JOB
        try:
            record: dict[str, Any] = json.loads(file.read())
            newer = record["format_version"] > FORMAT_VERSION
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"cannot read {file}: {error.strerror or error}.") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is damaged, or was not written by grounding.") from error
        if newer:
            raise InputError(
                f"{self.location} has output format {record['format_version']}, and this release "
                f"reads up to {FORMAT_VERSION}. Upgrade grounding."
            )
        return record

    def spec(self) -> dict[str, Any]:
        """Of the latest run, with full paths."""
        return dict((self.job() or {}).get("spec", {}))

    def parts(self, kind: str) -> list[str]:
        """All that are there, committed or not."""
        return sorted(filter(_PART_NAME.fullmatch, (self.location / kind).names()))

    def replaced_parts(self) -> list[str]:
        """Those whose rows a newer part now holds; see `rewriting`."""
        try:
            journal = json.loads((self.location / JOURNAL).read())
        except FileNotFoundError:
            return []
        is_committed = (self.location / "videos" / journal["part"]).exists()
        return list(filter(_PART_NAME.fullmatch, journal["replaces"])) if is_committed else []

    def committed_parts(self) -> list[str]:
        parts = self.parts("videos")
        while True:  # a listing that meets a merge may miss both the old parts and the new
            replaced, before, parts = set(self.replaced_parts()), parts, self.parts("videos")
            if before == parts:
                return [part for part in before if part not in replaced]

    def read_steadily(self, read: Callable[[], Result]) -> Result:
        """Call `read` again if a job that was ending merged the parts that it had listed."""
        for _ in range(_READS - 1):
            with suppress(MissingPartError):
                return read()
        return read()

    def part(self, kind: str, name: str) -> Part:
        return Part(self.location / kind / name)

    def read_videos(self, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        """Columns that an earlier release did not write are filled in."""
        file, wanted = self.part("videos", part), list(columns or VIDEOS.names)
        videos = file.read([name for name in wanted if name in file.columns])
        for field in (VIDEOS.field(name) for name in wanted if name not in file.columns):
            # The first release had one model for a whole output, and named it in `job.json` alone.
            is_model = field.name == "model_hash"
            value = (self.job() or {}).get("model_hash") if is_model else _ADDED[field.name]
            videos = videos.append_column(field, pa.array([value] * len(videos), field.type))
        return videos.select(wanted)

    def video_parts(
        self, columns: Sequence[str] | None = None, parts: Sequence[str] | None = None
    ) -> Iterator[tuple[str, pa.Table]]:
        chosen = self.committed_parts() if parts is None else parts
        return parallel_map(lambda p: (p, self.read_videos(p, columns)), chosen, threads=_THREADS)

    def tube_batches(
        self,
        columns: Sequence[str] | None = None,
        parts: Sequence[str] | None = None,
        of_video: Sequence[str] = (),
        video_ids: pa.Array | None = None,
    ) -> Iterator[tuple[str, pa.Table]]:
        """The committed rows, with their part's name: those whose video is in the twin part.

        `of_video` names columns of `videos` to add to each row.
        """

        wanted = list(columns or TUBES.names)

        def open_twins(part: str) -> tuple[str, pa.Table, Part]:
            tubes = self.part("tubes", part)
            # Earlier releases kept these two in `videos` alone.
            stands_for = {"content_hash": "content_hash", "first_found_at": "committed_at"}
            lacking = [own for name, own in stands_for.items() if name not in tubes.columns]
            names = dict.fromkeys(["video_id", *lacking, *of_video])
            return part, self.read_videos(part, list(names)), tubes

        chosen = self.committed_parts() if parts is None else parts
        for part, videos, tubes in parallel_map(open_twins, chosen, threads=_THREADS):
            if video_ids is not None:
                videos = videos.filter(pc.is_in(videos["video_id"], video_ids))
            stored = [name for name in dict.fromkeys([*wanted, "found"]) if name in tubes.columns]
            for rows in tubes.batches(stored):
                own = videos.filter(pc.is_in(videos["video_id"], rows["video_id"].unique()))
                places = pc.index_in(rows["video_id"], own["video_id"].combine_chunks())
                for name in videos.column_names[1:]:
                    rows = rows.append_column(name, own[name].take(places))
                rows = _with_added_columns(rows, tubes.columns).select([*wanted, *of_video])
                yield part, rows.filter(pc.is_valid(places)) if places.null_count else rows

    def videos(self, columns: Sequence[str] | None = None) -> pa.Table:
        empty = VIDEOS.empty_table().select(columns or VIDEOS.names)
        return self.read_steadily(
            lambda: pa.concat_tables([empty, *(rows for _, rows in self.video_parts(columns))])
        )

    def tubes(self) -> pa.Table:
        return self.read_steadily(
            lambda: pa.concat_tables([TUBES.empty_table(), *(t for _, t in self.tube_batches())])
        )


def _with_added_columns(rows: pa.Table, stored: Sequence[str]) -> pa.Table:
    for name, value in _ADDED_TO_TUBES.items():
        if name not in stored:
            field = TUBES.field(name)
            rows = rows.append_column(field, pa.array([value] * len(rows), field.type))
    if "first_found_at" not in stored:
        at = pc.if_else(rows["found"], rows["committed_at"], None)
        rows = rows.append_column("first_found_at", at)
    return rows


def new_part_name() -> str:
    return f"part-{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.parquet"
