"""Writing a job's output so that a crash at any moment leaves it whole.

Finished videos are committed as twin parts: first `tubes`, then `videos`, which is the commit.
Tube rows with no row in their twin do not count, and are removed when the job resumes.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from grounding.errors import GroundingError
from grounding.io.files import SCRATCH_NAME
from grounding.io.parallel import parallel_map
from grounding.results.folder import EMPTY_PART, JOB, OutputFolder, new_part_name
from grounding.results.history import History
from grounding.results.novelty import with_first_found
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
        self._part_of: dict[str, str] = {}  # by id, of the videos whose rows are to be replaced
        self.history = History()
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

    def drop(self, video_ids: Collection[str], redone: Collection[str] = ()) -> int:
        """Remove these videos, and the tubes of any that has no row. Returns how many remain.

        Those of the videos that are to be `redone` remain, and are not counted.
        """
        clean = partial(self._clean_part, unwanted=set(video_ids), uncounted=set(redone))
        return sum(parallel_map(clean, self._folder.parts("videos"), threads=4))

    def expect_again(self, video_ids: Collection[str]) -> None:
        """These videos' rows stay until new ones are committed, and go in the same step."""
        for part, videos in self._folder.video_parts(["video_id"]) if video_ids else ():
            names = videos["video_id"].to_pylist()
            self._part_of |= {name: part for name in names if name in video_ids}

    def add(self, rows: VideoRows) -> None:
        self._held.append(rows)
        self._held_bytes += rows.tubes.nbytes if rows.tubes else 0

    def commit(self) -> None:
        if not self._held:
            return
        self._check_lease()
        by_part: dict[str | None, list[VideoRows]] = defaultdict(list)
        for rows in self._held:
            by_part[self._part_of.pop(rows.video["video_id"], None)].append(rows)
        for part, held in by_part.items():
            if part:
                self._commit_in_place_of(part, held)
                continue
            name = new_part_name()
            self._write_part("tubes", name, (self._stamped(rows, None) for rows in held))
            self._write_part("videos", name, [self._video_rows(held)])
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

    def _commit_in_place_of(self, part: str, held: list[VideoRows]) -> None:
        videos = self._folder.read_videos(part)
        before = {row["video_id"]: row for row in videos.to_pylist()}
        held = [
            rows for rows in held if not _is_setback(rows.video, before[rows.video["video_id"]])
        ]
        if not held:
            return
        ids = pa.array([rows.video["video_id"] for rows in held])

        def tubes() -> Iterator[pa.Table]:
            replaced = [TUBES.empty_table()]
            for _, batch in self._folder.tube_batches(None, [part]):
                is_replaced = pc.is_in(batch["video_id"], ids)
                replaced.append(
                    batch.filter(pc.and_(is_replaced, batch["first_found_at"].is_valid()))
                )
                yield batch.filter(pc.invert(is_replaced))
            old = pa.concat_tables(replaced)
            for rows in held:
                name = rows.video["video_id"]
                own = old.filter(pc.equal(old["video_id"], name))
                yield self._stamped(rows, VideoRows(before[name], own))

        kept = videos.filter(pc.invert(pc.is_in(videos["video_id"], ids)))
        new_part = self.parts.replace([part], tubes(), [kept, self._video_rows(held)])
        self._part_of |= {name: new_part for name in before if name in self._part_of}

    def _stamped(self, rows: VideoRows, earlier: VideoRows | None) -> pa.Table:
        return with_first_found(rows, self.history.started_at or self.history.now(), earlier)

    def _video_rows(self, held: Iterable[VideoRows]) -> pa.Table:
        stamp = {"committed_at": self.history.now(), "model_hash": self._model_hash}
        return pa.Table.from_pylist([rows.video | stamp for rows in held], VIDEOS)

    def _clean_part(self, part: str, unwanted: set[str], uncounted: set[str]) -> int:
        folder = self._folder
        names = folder.read_videos(part, ["video_id"])["video_id"].to_pylist()
        if not unwanted.isdisjoint(names):
            kept = folder.read_videos(part).filter([name not in unwanted for name in names])
            self._write_part("videos", part, [kept])
        batches = folder.tube_batches(["video_id"], [part])
        counts = Counter(name for _, rows in batches for name in rows["video_id"].to_pylist())
        if counts.total() < len(folder.part("tubes", part)):
            self._write_part("tubes", part, (rows for _, rows in folder.tube_batches(None, [part])))
        return sum(count for name, count in counts.items() if name not in uncounted)

    def _write_part(self, kind: str, part: str, tables: Iterable[pa.Table]) -> None:
        self.write_file(
            f"{kind}/{part}", parquet_bytes(TUBES if kind == "tubes" else VIDEOS, tables)
        )


def _is_setback(row: Mapping[str, Any], before: Mapping[str, Any]) -> bool:
    """A passing failure must not cost the answers to a file that has not changed."""
    is_same_file = all(row[name] == before[name] for name in ("size_bytes", "modified_ns"))
    is_passing = row["error_code"] in TRANSIENT_ERROR_CODES
    return is_passing and is_same_file and before["status"] != "failed"
