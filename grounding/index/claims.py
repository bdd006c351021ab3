"""Keeping writers apart without a lock, which object stores do not have.

A writer first says what it is about to do, and then reads what the others have said. Of two that
do so at once, at least one sees the other and gives way. Nobody waits.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from grounding.io.parquet_log import ParquetLog
from grounding.io.storage import FileInfo, Location

Claim = dict[str, str]

_LASTS_S = 600  # an older claim is that of a writer that was killed


class Claims:
    def __init__(self, folder: Location, columns: Sequence[str]) -> None:
        self._log = ParquetLog(folder, pa.schema((name, pa.string()) for name in columns))

    @contextmanager
    def holding(self, claims: list[Claim]) -> Iterator[list[Claim]]:
        """Gives the other writers' claims."""
        file = self._log.add(pa.Table.from_pylist(claims, self._log.schema))
        try:
            yield self.current(but=file.name)
        finally:
            file.delete()

    def current(self, but: str = "") -> list[Claim]:
        files = self._log.files()
        # The date of the writer's own claim is the time by the storage's clock.
        now_ns = next((info.mtime_ns for info in files if info.base_name == but), time.time_ns())
        passed = {info for info in files if info.base_name == but or _is_stale(info, now_ns)}
        return [claim for table in self._log.read(passed) for claim in table.to_pylist()]

    def clear_leftovers(self) -> None:
        self._log.delete(info for info in self._log.files() if _is_stale(info, time.time_ns()))
        self._log.clear_leftovers()


def _is_stale(info: FileInfo, now_ns: int) -> bool:
    return (now_ns - info.mtime_ns) / 1e9 > _LASTS_S
