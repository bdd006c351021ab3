"""Every summary of an index in memory, to be compared with a text or a picture."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from os import cpu_count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.index.scans import NUMBERS, VECTORS, Scan
from grounding.io.memory import release_free_memory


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
        self.windows_of: dict[str, range] = {}  # by summary; one that comes twice keeps its first
        self.first_rows = np.zeros(0, np.int64)  # of each window
        self.columns: dict[str, NDArray[Any]] = {}
        self._shards: dict[str, list[Any]] = {name: [] for name in VECTORS}
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def add(self, scans: Iterable[Scan]) -> None:
        first_rows, columns = [self.first_rows], [self.columns] * bool(self.columns)
        try:
            for scan in scans:
                self._add_windows(scan)
                first_rows.append(scan.arrays["first_row"] + self._rows)
                columns.append(scan.arrays)
                self._rows += len(scan.arrays["shift"])
                for name, shards in self._shards.items():
                    shards += scan.shards[name]
        finally:  # a file that cannot be read must leave the others in step
            if len(first_rows) > 1:
                self.first_rows = np.concatenate(first_rows)
                self.columns = {n: np.concatenate([part[n] for part in columns]) for n in NUMBERS}
                release_free_memory()

    def products(self, name: str, vector: Floats) -> NDArray[np.float32]:
        """[rows]: of each row's "thing" or "view" with the vector."""
        of_shard = partial(_products, np.asarray(vector, np.float32)[None])
        with ThreadPoolExecutor(cpu_count()) as threads:
            return np.concatenate(list(threads.map(of_shard, self._shards[name])))

    def best_of_windows(self, values: Floats) -> Floats:
        return np.maximum.reduceat(values, self.first_rows)

    def to_rows(self, of_windows: NDArray[Any]) -> NDArray[Any]:
        return np.repeat(of_windows, np.diff(self.first_rows, append=len(self)))

    def _add_windows(self, scan: Scan) -> None:
        heads = (scan.arrays[name].tolist() for name in ("window", "window_frames", "window_s"))
        is_new = False
        for name, number, frames, span_s in zip(scan.summaries, *heads, strict=True):
            if is_new := is_new if number else name not in self.windows_of:
                self.windows_of[name] = range(len(self.windows) - number, len(self.windows) + 1)
            self.windows.append(WindowPlace(name, frames, *span_s))


def _products(query: NDArray[np.float32], shard: Any) -> NDArray[np.float32]:
    values, rows = shard.search(query, shard.ntotal)
    products = np.full(shard.ntotal + 1, values[rows >= 0].min(initial=0), np.float32)
    products[rows] = values  # a row that Faiss leaves out comes as -1
    return products[:-1]
