"""Reading a job's output folder, also while the job runs."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.parallel import parallel_map
from grounding.io.storage import Location
from grounding.results.schema import FORMAT_VERSION, TUBES, VIDEOS

JOB = "job.json"
METRICS, METRICS_SIGNATURE = "metrics.prom", rb"# HELP grounding_"
CLIPS = "clips"  # where `render` writes by default
CLIP_NAME = re.compile(r"\d{3,}-[a-z0-9-]*--[a-z0-9-]*\.mp4")
_PART_NAME = re.compile(r"part-(0|\d{8}T\d{6}-[0-9a-f]{8})\.parquet")


class OutputFolder:
    def __init__(self, location: Location) -> None:
        self.location = location

    @classmethod
    def of_job(cls, path: str) -> "OutputFolder":
        folder = cls(Location.parse(path))
        if folder.job() is None:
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

    def parts(self, kind: str) -> list[str]:
        names = (info.base_name for info in (self.location / kind).entries())
        return sorted(filter(_PART_NAME.fullmatch, names))

    def read_part(self, kind: str, part: str, columns: Sequence[str] | None = None) -> pa.Table:
        file = self.location / kind / part
        try:
            with file.filesystem.open_input_file(file.path) as data:
                return pq.ParquetFile(data).read(columns)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{file} is damaged ({error}). Delete videos/{part} and tubes/{part}, and run the "
                "job again to redo their videos."
            ) from error

    def videos(self) -> pa.Table:
        parts = parallel_map(
            lambda part: self.with_all_columns(self.read_part("videos", part)), self.parts("videos")
        )
        return pa.concat_tables([VIDEOS.empty_table(), *parts])

    def with_all_columns(self, videos: pa.Table) -> pa.Table:
        """The first release had one model for a whole output, and named it in `job.json` alone."""
        if "model_hash" in videos.column_names:
            return videos
        model_hash = pa.scalar((self.job() or {}).get("model_hash"), pa.string())
        return videos.append_column("model_hash", pa.repeat(model_hash, len(videos)))

    def tube_parts(self, columns: Sequence[str] | None = None) -> Iterator[tuple[str, pa.Table]]:
        """Each part's committed rows: those whose video has its row in the twin part."""

        def read(part: str) -> tuple[str, pa.Table]:
            done = self.read_part("videos", part, ["video_id"])["video_id"].combine_chunks()
            rows = self.read_part("tubes", part, columns)
            return part, rows.filter(pc.is_in(rows["video_id"], done))

        return parallel_map(read, self.parts("videos"))

    def tubes(self) -> pa.Table:
        return pa.concat_tables([TUBES.empty_table(), *(rows for _, rows in self.tube_parts())])
