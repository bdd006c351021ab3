"""Replacing committed parts by a new one, so that a crash neither loses a row nor doubles one.

A journal names the new part and those that it replaces. The new `videos` part is the commit: from
then on readers pass over the old parts, and whoever next holds the lease deletes them.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from grounding.io.parallel import parallel_map
from grounding.results.folder import EMPTY_PART, JOURNAL, OutputFolder, new_part_name
from grounding.results.schema import TUBES, VIDEOS

Edits = Mapping[str, Mapping[str, Any]]  # by `video_id`, the columns that get new values
_ROW_GROUP_BYTES = 16 << 20  # in memory
# A merged part stays under these sizes, and one of over a quarter of either is left as it is.
_MERGED_BYTES = {"tubes": 32 << 20, "videos": 2 << 20}


def parquet_bytes(schema: pa.Schema, tables: Iterable[pa.Table]) -> bytes:
    buffer, held, held_bytes = pa.BufferOutputStream(), [schema.empty_table()], 0
    with pq.ParquetWriter(buffer, schema, compression="zstd") as writer:
        for table in tables:
            held.append(table)
            if (held_bytes := held_bytes + table.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, held_bytes = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))
    return bytes(buffer.getvalue())


class PartRewriter:
    def __init__(
        self,
        folder: OutputFolder,
        write_file: Callable[[str, bytes], None],
        check_lease: Callable[[], None],
    ) -> None:
        self._folder, self._write_file, self._check_lease = folder, write_file, check_lease

    def finish(self) -> None:
        """Delete the parts that have been replaced, and then the journal."""
        root, replaced = self._folder.location, self._folder.replaced_parts()
        for kind in ("videos", "tubes"):
            list(parallel_map(lambda file: file.delete(), [root / kind / p for p in replaced]))
        (root / JOURNAL).delete()

    def merge_small_parts(self, should_stop: Callable[[], bool]) -> None:
        for group in self._small_groups():
            if len(group) > 1 and not should_stop():
                self._edit(group, {})

    def edit(self, edits: Edits) -> None:
        for part, videos in self._folder.video_parts(["video_id"]) if edits else ():
            if not edits.keys().isdisjoint(videos["video_id"].to_pylist()):
                self._edit([part], edits)

    def _edit(self, parts: Sequence[str], edits: Edits) -> None:
        tubes, videos = (
            self._folder.tube_batches(None, parts),
            self._folder.video_parts(None, parts),
        )
        self.replace(
            parts, (_edited(t, edits) for _, t in tubes), (_edited(t, edits) for _, t in videos)
        )

    def replace(
        self, parts: Sequence[str], tube_rows: Iterable[pa.Table], video_rows: Iterable[pa.Table]
    ) -> str:
        """Returns the new part's name."""
        tubes, videos = parquet_bytes(TUBES, tube_rows), parquet_bytes(VIDEOS, video_rows)
        name = new_part_name()
        self._check_lease()
        self._write_file(JOURNAL, json.dumps({"part": name, "replaces": parts}).encode())
        self._write_file(f"tubes/{name}", tubes)
        self._write_file(f"videos/{name}", videos)
        self.finish()
        return name

    def _small_groups(self) -> Iterator[list[str]]:
        shares: dict[str, float] = {}  # of a merged part's size
        for kind, most in _MERGED_BYTES.items():
            for info in (self._folder.location / kind).entries():
                shares[info.base_name] = max(shares.get(info.base_name, 0), info.size / most)
        group, total = list[str](), 0.0
        for part in self._folder.committed_parts():
            if part == EMPTY_PART or shares[part] > 0.25:
                continue
            if total + shares[part] > 1:
                yield group
                group, total = [], 0.0
            group.append(part)
            total += shares[part]
        yield group


def _edited(table: pa.Table, edits: Edits) -> pa.Table:
    changes = [edits.get(name, {}) for name in table["video_id"].to_pylist()] if edits else []
    for name in {name for change in changes for name in change} & set(table.column_names):
        pairs, field = zip(changes, table[name].to_pylist(), strict=True), table.field(name)
        values = pa.array([change.get(name, old) for change, old in pairs], field.type)
        table = table.set_column(table.column_names.index(name), field, values)
    return table
