"""One Parquet file of an output, read in batches of bounded size."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.buckets import as_os_errors
from grounding.io.storage import Location

_SMALL_BYTES = 2 << 20  # a file that is no larger is fetched in one request
_BATCH_ROWS, _BATCH_BOXES = 16_384, 200_000


class MissingPartError(InputError):
    """It was listed a moment ago, or its twin is."""


class Part:
    def __init__(self, file: Location) -> None:
        self._file = file
        with self._reading():
            data = file.open_for_arrow()
            data = pa.BufferReader(data.read()) if data.size() <= _SMALL_BYTES else data
            self._parquet = pq.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False)

    def __len__(self) -> int:
        return int(self._parquet.metadata.num_rows)

    @property
    def columns(self) -> list[str]:
        return list(self._parquet.schema_arrow.names)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        has_boxes = "boxes" in (columns or self.columns)
        with self._reading():
            for number in range(self._parquet.num_row_groups):
                group, rows = self._parquet.metadata.row_group(number), _BATCH_ROWS
                boxes = max(group.column(n).num_values for n in range(group.num_columns))
                if has_boxes and boxes:
                    rows = min(rows, max(_BATCH_BOXES * group.num_rows // boxes, 1))
                for batch in self._parquet.iter_batches(rows, [number], columns, use_threads=False):
                    yield pa.Table.from_batches([batch])

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        with self._reading():
            return self._parquet.read(columns, use_threads=False)

    @contextmanager
    def _reading(self) -> Iterator[None]:
        file = self._file
        advice = (
            f"Delete videos/{file.name} and tubes/{file.name}, and run the job again to redo their "
            "videos."
        )
        with as_os_errors():
            try:
                yield
            except FileNotFoundError as error:
                raise MissingPartError(
                    f"{file} is missing. If a job has just ended, try again. If not: {advice}"
                ) from error
            except pa.ArrowInvalid as error:
                raise InputError(f"{file} is damaged ({error}). {advice}") from error
