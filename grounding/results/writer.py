"""Writing a job's output so that a crash at any moment leaves it whole.

Finished videos are committed as twin parts: first `tubes`, then `videos`, which is the commit.
Tube rows with no row in their twin do not count, and are removed when the job resumes.
"""

import json
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

from grounding.errors import GroundingError
from grounding.io.files import SCRATCH_NAME
from grounding.io.parallel import parallel_map
from grounding.results.folder import EMPTY_PART, JOB, OutputFolder, new_part_name
from grounding.results.rewriting import PartRewriter, parquet_bytes
from grounding.results.schema import TRANSIENT_ERROR_CODES, TUBES, VIDEOS, VideoRows
from grounding.results.segments import drop_segments

_MOST_HELD_BYTES = 128 << 20


class OutputWriter:
    def __init__(
        self, folder: OutputFolder, check_lease: Callable[[], None], model_hash: str
    ) -> None:
        self._folder, self._check_lease, self._model_hash = folder, check_lease, model_hash
        self._held: list[VideoRows] = []
        self._held_bytes = 0
        self.parts = PartRewriter(folder, self.write_file, check_lease)

    @property
    def is_full(self) -> bool:
        return self._held_bytes > _MOST_HELD_BYTES

    def start(self, job: dict[str, Any]) -> None:
        self.write_file(JOB, json.dumps(job, indent=2, ensure_ascii=True).encode())
        self._write_part("tubes", EMPTY_PART, [])
        self._write_part("videos", EMPTY_PART, [])

    def recover(self) -> None:
        """Finish or undo what a crash cut short, and give an earlier release's parts every column.

        Other tools need the parts to have the same columns. Call it before `start`, while
        `job.json` still names the model that wrote them.
        """

        def upgrade(part: str) -> None:
            if folder.part("videos", part).columns != VIDEOS.names:
                self._write_part("videos", part, [folder.read_videos(part)])
            if folder.part("tubes", part).columns != TUBES.names:
                self._write_part("tubes", part, (t for _, t in folder.tube_batches(None, [part])))

        folder = self._folder
        self.parts.finish()
        committed = folder.parts("videos")
        for part in set(folder.parts("tubes")) - set(committed):
            (folder.location / "tubes" / part).delete()
        for name in filter(SCRATCH_NAME.fullmatch, folder.location.names()):
            (folder.location / name).delete()
        list(parallel_map(upgrade, committed))

    def drop(self, video_ids: Collection[str]) -> int:
        """Remove these videos, and the tubes of any that has no row. Returns how many remain."""
        unwanted, parts = set(video_ids), self._folder.parts("videos")
        return sum(parallel_map(lambda part: self._clean_part(part, unwanted), parts, threads=4))

    def add(self, rows: VideoRows) -> None:
        self._held.append(rows)
        self._held_bytes += rows.tubes.nbytes if rows.tubes else 0

    def commit(self) -> None:
        if not self._held:
            return
        self._check_lease()
        part = new_part_name()
        self._write_part("tubes", part, (rows.tubes for rows in self._held if rows.tubes))
        stamp = {"committed_at": datetime.now(UTC), "model_hash": self._model_hash}
        videos = pa.Table.from_pylist([rows.video | stamp for rows in self._held], VIDEOS)
        self._write_part("videos", part, [videos])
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

    def _clean_part(self, part: str, unwanted: set[str]) -> int:
        folder = self._folder
        names = folder.read_videos(part, ["video_id"])["video_id"].to_pylist()
        if not unwanted.isdisjoint(names):
            kept = folder.read_videos(part).filter([name not in unwanted for name in names])
            self._write_part("videos", part, [kept])
        count = sum(len(rows) for _, rows in folder.tube_batches(["video_id"], [part]))
        if count < len(folder.part("tubes", part)):
            self._write_part("tubes", part, (rows for _, rows in folder.tube_batches(None, [part])))
        return count

    def _write_part(self, kind: str, part: str, tables: Iterable[pa.Table]) -> None:
        self.write_file(
            f"{kind}/{part}", parquet_bytes(TUBES if kind == "tubes" else VIDEOS, tables)
        )
