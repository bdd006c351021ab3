"""A folder of Parquet files that any number of writers add to, with no lock.

Merging writes a new file before it deletes the old ones, so readers must not mind a row twice.
"""

import re
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from grounding.io.scratch import scratch_names, write_despite_clearing
from grounding.io.storage import FileInfo, Location

_NAME = re.compile(r"[0-9a-f]{32}\.parquet")
_LARGE_BYTES = 12 << 20


@dataclass(frozen=True, slots=True)
class ParquetLog:
    folder: Location
    schema: pa.Schema
    key: tuple[str, ...] = ()  # the rows that share these columns are always added together
    optional: tuple[str, ...] = ()  # columns that older files lack
    damaged: set[FileInfo] = field(default_factory=set)  # the files that reading has passed over

    def files(self) -> set[FileInfo]:
        return {info for info in self.folder.entries() if _NAME.fullmatch(info.base_name)}

    def large_files(self) -> set[FileInfo]:
        """Those that will never be merged."""
        return {info for info in self.files() if info.size >= _LARGE_BYTES}

    def add(self, table: pa.Table) -> Location:
        buffer, file = pa.BufferOutputStream(), self.folder / f"{uuid.uuid4().hex}.parquet"
        pq.write_table(
            table.cast(self.schema), buffer, compression="zstd", write_page_checksum=True
        )
        write_despite_clearing(file.write, bytes(buffer.getvalue()))
        return file

    def read(self, seen: set[FileInfo]) -> Iterator[pa.Table]:
        """The files that are not in `seen`, which it adds them to."""
        while files := self.files() - seen:
            for info in sorted(files, key=lambda info: info.path):
                table = self.read_file(info)
                seen.add(info)
                if table is not None:
                    yield table

    def merge_small_files(self) -> None:
        """Two merges at once lose nothing, but leave rows twice until the next one."""
        groups, size = [list[FileInfo]()], 0
        for info in self.files():
            if info.size < _LARGE_BYTES:
                if (size := size + info.size) > 2 * _LARGE_BYTES:
                    groups, size = [*groups, []], info.size
                groups[-1].append(info)
        for group in (group for group in groups if len(group) > 1):
            tables = {info: table for info in group if (table := self.read_file(info)) is not None}
            if len(tables) > 1:
                self.add(pa.concat_tables(self._without_repeats(tables.values())))
                self.delete(tables)

    def remove_rows(self, is_unwanted: Callable[[pa.Table], Any]) -> None:
        """It goes on until no file has any, since another writer may have copied some meanwhile."""
        clean: set[FileInfo] = set()
        while files := self.files() - clean:
            for info in files:
                table = self.read_file(info)
                if table is not None and len(table.filter(unwanted := is_unwanted(table))):
                    if len(rest := table.filter(pc.invert(unwanted))):
                        self.add(rest)
                    self.delete([info])
                clean.add(info)

    def delete(self, files: Iterable[FileInfo]) -> None:
        for info in files:
            (self.folder / info.base_name).delete()

    def clear_leftovers(self) -> None:
        """Delete the unfinished files, and those that were found damaged and are still so."""
        self.delete(self.damaged & self.files())
        self.damaged.clear()
        for name in scratch_names(self.folder.names()):
            (self.folder / name).delete()

    def _without_repeats(self, tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        known: set[str] = set()
        for table in tables:
            keys = pc.binary_join_element_wise(*(table[n].cast(pa.string()) for n in self.key), " ")
            own = set(keys.unique().to_pylist())
            yield table.filter(pc.is_in(keys, pa.array(own - known, pa.string())))
            known |= own

    def read_file(self, info: FileInfo) -> pa.Table | None:
        """None if it is damaged, or has just been merged into another."""
        try:
            data = pa.BufferReader((self.folder / info.base_name).read())
        except FileNotFoundError:
            return None
        try:
            parquet = pq.ParquetFile(data, page_checksum_verification=True)
            table = parquet.read(use_threads=False)
            if len(table) != parquet.metadata.num_rows:
                raise ValueError("rows are missing")
            for name in set(self.optional) - set(table.column_names):
                table = table.append_column(name, pa.nulls(len(table)))
            return table.select(self.schema.names).cast(self.schema)
        except (pa.ArrowException, OSError, KeyError, ValueError):
            self.damaged.add(info)
            return None
