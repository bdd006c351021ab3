"""Writing a job's output so that a crash at any moment leaves it whole.

Finished videos are committed as twin parts: first `tubes`, then `videos`, which is the commit.
Tube rows with no row in their twin do not count, and are removed when the job resumes.
"""

import json
import uuid
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from grounding.errors import GroundingError
from grounding.io.files import SCRATCH_NAME
from grounding.io.parallel import parallel_map
from grounding.results.folder import JOB, OutputFolder
from grounding.results.schema import TRANSIENT_ERROR_CODES, TUBES, VIDEOS, VideoRows
from grounding.results.segments import drop_segments

# It holds no rows, and lets readers find the columns before any video is done.
_EMPTY_PART = "part-0.parquet"
_MOST_HELD_BYTES = 128 << 20


class OutputWriter:
    def __init__(
        self, folder: OutputFolder, check_lease: Callable[[], None], model_hash: str
    ) -> None:
        self._folder, self._check_lease, self._model_hash = folder, check_lease, model_hash
        self._held: list[VideoRows] = []
        self._held_bytes = 0

    @property
    def is_full(self) -> bool:
        return self._held_bytes > _MOST_HELD_BYTES

    def start(self, job: dict[str, Any]) -> None:
        self.write_file(JOB, json.dumps(job, indent=2, ensure_ascii=True).encode())
        self._write_part("tubes", _EMPTY_PART, TUBES.empty_table())
        self._write_part("videos", _EMPTY_PART, VIDEOS.empty_table())

    def add_missing_columns(self) -> None:
        """To an earlier release's parts, since other tools need every part to have the same ones.

        Call it before `start`, while `job.json` still names the model that wrote them.
        """

        def upgrade(part: str) -> None:
            stored = self._folder.read_part("videos", part)
            if stored.schema.names != VIDEOS.names:
                self._write_part("videos", part, self._folder.with_all_columns(stored))

        list(parallel_map(upgrade, self._folder.parts("videos")))

    def clean_up(self, redo: Collection[str]) -> int:
        """Remove the videos in `redo` and whatever a crash left. Returns how many tubes remain."""
        folder = self._folder
        committed = folder.parts("videos")
        for part in set(folder.parts("tubes")) - set(committed):
            (folder.location / "tubes" / part).delete()
        for info in folder.location.entries():
            if SCRATCH_NAME.fullmatch(info.base_name):
                (folder.location / info.base_name).delete()
        unwanted = pa.array(list(redo), pa.string())
        return sum(parallel_map(lambda part: self._clean_part(part, unwanted), committed))

    def add(self, rows: VideoRows) -> None:
        self._held.append(rows)
        self._held_bytes += rows.tubes.nbytes if rows.tubes else 0

    def commit(self) -> None:
        if not self._held:
            return
        self._check_lease()
        part = f"part-{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.parquet"
        tubes = [rows.tubes for rows in self._held if rows.tubes]
        self._write_part(
            "tubes", part, pa.concat_tables([TUBES.empty_table(), *tubes]).combine_chunks()
        )
        stamp = {"committed_at": datetime.now(UTC), "model_hash": self._model_hash}
        self._write_part(
            "videos", part, pa.Table.from_pylist([r.video | stamp for r in self._held], VIDEOS)
        )
        self.drop_segments(rows.video for rows in self._held)
        self._held, self._held_bytes = [], 0

    def drop_segments(self, committed: Iterable[Mapping[str, Any]]) -> None:
        """Of the videos with these rows. One that will be tried again keeps its own."""
        final = (r["video_id"] for r in committed if r["error_code"] not in TRANSIENT_ERROR_CODES)
        drop_segments(self._folder.location, final)

    def write_file(self, name: str, data: bytes) -> None:
        root = self._folder.location
        try:
            (root / name).write(data, scratch=root)
        except OSError as error:
            raise GroundingError(
                f"cannot write {root / name}: {error.strerror or error}. What was committed is "
                "safe; mend that and run the same command to resume."
            ) from error

    def _clean_part(self, part: str, unwanted: pa.Array) -> int:
        videos = self._folder.read_part("videos", part)
        kept = videos.filter(pc.invert(pc.is_in(videos["video_id"], unwanted)))
        if len(kept) < len(videos):
            self._write_part("videos", part, kept)
        owners = self._folder.read_part("tubes", part, ["video_id"])["video_id"]
        valid = pc.is_in(owners, kept["video_id"].combine_chunks())
        count = int(pc.sum(valid).as_py() or 0)
        if count < len(owners):
            self._write_part("tubes", part, self._folder.read_part("tubes", part).filter(valid))
        return count

    def _write_part(self, kind: str, part: str, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        pq.write_table(table, buffer, compression="zstd")
        self.write_file(f"{kind}/{part}", buffer.getvalue().to_pybytes())
