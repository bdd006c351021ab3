"""Every summary of an index in memory, in Faiss, to be compared with a text or a picture.

The scan is flat. A text is far from every picture, so the cells of an inverted index would not say
where its matches are.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.io.memory import release_free_memory

# Faiss packs rows in blocks, and rounds a shard's memory up to a power of two.
_SHARD_BYTES, _BLOCK_ROWS = 2 << 20, 32
_BATCH_ROWS = 1_024
_NUMBERS = {
    "thing_length": np.float32,
    "span_s": np.float32,
    "extent": np.float16,
    "kinds": np.float16,
    "shift": np.float32,
}


@dataclass(frozen=True, slots=True)
class WindowPlace:
    summary: str
    frames: int
    start_s: float
    end_s: float


class FirstStage:
    """Rows are tracks. Those of one window are together, and so are a video's windows, in order."""

    def __init__(self) -> None:
        self.windows: list[WindowPlace] = []
        self.windows_of: dict[str, range] = {}  # by summary
        self.first_rows = np.zeros(0, np.int64)  # of each window
        self.columns: dict[str, NDArray[Any]] = {}
        self._shards: dict[str, list[Any]] = {"thing": [], "view": []}

    def __len__(self) -> int:
        return sum(shard.ntotal for shard in self._shards["thing"])

    def add(self, tables: Iterable[pa.Table]) -> None:
        """A summary that it has already is passed over."""
        first_rows, columns = [self.first_rows], [self.columns] * bool(self.columns)
        held: dict[str, list[NDArray[np.float32]]] = {name: [] for name in self._shards}
        rows = before = len(self)
        try:
            for table in tables:
                table, starts = self._new_rows(table)
                first_rows.append(starts + rows)
                columns.append({n: _numbers(table[n]).astype(kind) for n, kind in _NUMBERS.items()})
                rows += len(table)
                for batch, name in product(table.to_batches(_BATCH_ROWS), held):
                    self._hold(name, held[name], batch)
                release_free_memory()  # the holes between shards are a third as much again
        finally:  # a file that cannot be read must leave the others in step
            for name, vectors in held.items():
                if sum(map(len, vectors)):
                    self._shards[name].append(_shard(np.concatenate(vectors)))
            if rows > before:
                self.first_rows = np.concatenate(first_rows)
                self.columns = {n: np.concatenate([part[n] for part in columns]) for n in _NUMBERS}
                release_free_memory()

    def products(self, name: str, vector: Floats) -> NDArray[np.float32]:
        """[rows]: of each row's "thing" or "view" with the vector."""

        query, parts = np.asarray(vector, np.float32)[None], []
        for shard in self._shards[name]:
            values, rows = shard.search(query, shard.ntotal)
            products = np.full(shard.ntotal + 1, values[rows >= 0].min(initial=0), np.float32)
            products[rows] = values  # a row that Faiss leaves out comes as -1
            parts.append(products[:-1])
        return np.concatenate(parts)

    def best_of_windows(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.first_rows)

    def to_rows(self, of_windows: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(of_windows, np.diff(self.first_rows, append=len(self)))

    def _new_rows(self, table: pa.Table) -> tuple[pa.Table, NDArray[np.int64]]:
        """Notes their windows, and also gives the first row of each."""
        names = pc.dictionary_encode(table["summary"].combine_chunks())
        codes, numbers = names.indices.to_numpy(), table["window"].to_numpy()
        starts = np.flatnonzero(
            (np.diff(codes, prepend=-1) != 0) | (np.diff(numbers, prepend=-1) != 0)
        )
        heads = table.select(["summary", "window", "window_frames", "window_s"]).take(starts)
        is_kept, is_new = np.zeros(len(starts), bool), False
        for place, head in enumerate(heads.to_pylist()):
            name, count = head["summary"], len(self.windows)
            is_new = is_new if head["window"] else name not in self.windows_of
            if is_new:
                is_kept[place], self.windows_of[name] = (
                    True,
                    range(count - head["window"], count + 1),
                )
                self.windows.append(WindowPlace(name, head["window_frames"], *head["window_s"]))
        sizes = np.diff(starts, append=len(table))
        return table.filter(np.repeat(is_kept, sizes)), np.cumsum(sizes[is_kept]) - sizes[is_kept]

    def _hold(self, name: str, held: list[NDArray[np.float32]], batch: pa.RecordBatch) -> None:
        """Add the batch's vectors to `held`, and make a shard once there are enough."""
        data = b"".join(batch[name].to_pylist())
        vectors = np.frombuffer(data, np.int8).reshape(len(batch), -1)
        held.append(vectors * batch[f"{name}_step"].to_numpy()[:, None])
        rows = 2 * _SHARD_BYTES // vectors.shape[1] // _BLOCK_ROWS * _BLOCK_ROWS
        if sum(map(len, held)) >= rows:
            full, rest = np.split(np.concatenate(held), [rows])
            held[:] = [rest.copy()]
            self._shards[name].append(_shard(full))


def _shard(vectors: NDArray[np.float32]) -> Any:
    """Faiss's fast scan, with 16 even levels for each dimension. Its own training takes minutes."""
    import faiss  # it brings an OpenMP runtime, which a job has no use for

    width, least = vectors.shape[1], vectors.min(0)
    step = np.maximum(vectors.max(0) - least, 1e-9) / 15
    codes = np.rint(np.divide(vectors - least, step, out=vectors), out=vectors).astype(np.uint8)
    index: Any = faiss.IndexPQ(width, width, 4, faiss.METRIC_INNER_PRODUCT)
    levels = least[:, None] + step[:, None] * np.arange(16, dtype=np.float32)
    faiss.copy_array_to_vector(levels.ravel(), index.pq.centroids)
    index.is_trained = True
    index.add_sa_codes(codes[:, ::2] | codes[:, 1::2] << 4)
    return faiss.IndexPQFastScan(index)


def _numbers(column: pa.ChunkedArray) -> NDArray[Any]:
    if not pa.types.is_fixed_size_list(column.type):
        return np.asarray(column.to_numpy())
    return np.asarray(pc.list_flatten(column).to_numpy()).reshape(-1, column.type.list_size)
