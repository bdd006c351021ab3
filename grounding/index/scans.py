"""The catalogue's tracks in the form that a search scans, kept on disk so that it starts quickly.

The scan is flat. A text is far from every picture, so the cells of an inverted index would not say
where its matches are. Each large file of tracks has a scan file, which can be made again from it.
"""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from safetensors.numpy import load, save

from grounding.io.parallel import parallel_map
from grounding.io.parquet_log import ParquetLog
from grounding.io.scratch import write_despite_clearing
from grounding.io.storage import FileInfo, Location

VECTORS = ("thing", "view")
NUMBERS = {
    "thing_length": np.float32,
    "span_s": np.float32,
    "extent": np.float16,
    "kinds": np.float16,
    "shift": np.float32,
}
_OF_WINDOWS = ("window", "window_frames", "window_s")
# Faiss packs rows in blocks, and rounds a shard's memory up to a power of two.
_SHARD_BYTES, _BLOCK_ROWS = 2 << 20, 32
_JOINED_ROWS = 16_384  # of small files, which share a scan
_CHECKSUM_BYTES = 4


@dataclass(frozen=True, slots=True)
class Scan:
    """Some whole summaries. A window's rows are together, and a summary's windows in order."""

    summaries: list[str]  # of each window
    arrays: dict[str, NDArray[Any]]  # `NUMBERS` for each row; "first_row" and others for a window
    shards: dict[str, list[Any]]  # for each of `VECTORS`, Faiss indexes of the rows in order


def scans_of(tables: Iterable[pa.Table]) -> Iterator[Scan]:
    held: list[pa.Table] = []
    for table in filter(len, tables):
        held.append(table)
        if sum(map(len, held)) >= _JOINED_ROWS:
            yield _scan(pa.concat_tables(held))
            held = []
    if held:
        yield _scan(pa.concat_tables(held))


class ScanFiles:
    def __init__(self, tracks: ParquetLog, folder: Location) -> None:
        self._tracks, self._folder = tracks, folder

    def read(self, seen: set[FileInfo]) -> Iterator[Scan]:
        """Of the files of tracks that are not in `seen`, which it adds them to."""
        files = sorted(self._tracks.large_files() - seen, key=lambda info: info.path)
        for info, stored in zip(files, parallel_map(self._stored, files, threads=2), strict=True):
            if scan := stored or self._made(info):
                seen.add(info)
                yield scan
        small: set[FileInfo] = set(seen)  # they count as seen only once all have been read
        yield from scans_of(self._tracks.read(small))
        seen |= small

    def update(self) -> None:
        """Make those that are missing, and delete those of other files or another Faiss."""
        present = set(self._folder.names())
        wanted = {_name(info): info for info in self._tracks.large_files()}
        for name in present - wanted.keys():
            (self._folder / name).delete()
        for name in wanted.keys() - present:
            self._made(wanted[name])

    def _stored(self, info: FileInfo) -> Scan | None:
        try:
            data = (self._folder / _name(info)).read()
        except FileNotFoundError:
            return None
        body = data[:-_CHECKSUM_BYTES]
        return _unpack(body) if body and _checksum(body) == data[-_CHECKSUM_BYTES:] else None

    def _made(self, info: FileInfo) -> Scan | None:
        if (table := self._tracks.read_file(info)) is None:
            return None
        body = _pack(scan := _scan(table))
        with suppress(OSError):  # an index that is read-only is only slower to open
            write_despite_clearing((self._folder / _name(info)).write, body + _checksum(body))
        return scan


def _name(info: FileInfo) -> str:
    return f"{info.base_name.removesuffix('.parquet')}-faiss-{version('faiss-cpu')}.scan"


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _pack(scan: Scan) -> bytes:
    import faiss

    shards = {
        f"{name}/{number:04}": faiss.serialize_index(shard)
        for name in VECTORS
        for number, shard in enumerate(scan.shards[name])
    }
    summaries = np.frombuffer("\n".join(scan.summaries).encode(), np.uint8)
    return bytes(save(scan.arrays | shards | {"summaries": summaries}))


def _unpack(body: bytes) -> Scan:
    import faiss

    arrays = load(body)
    shards = {
        name: [faiss.deserialize_index(arrays.pop(k)) for k in sorted(arrays) if f"{name}/" in k]
        for name in VECTORS
    }
    return Scan(arrays.pop("summaries").tobytes().decode().split("\n"), arrays, shards)


def _scan(table: pa.Table) -> Scan:
    names = pc.dictionary_encode(table["summary"].combine_chunks()).indices.to_numpy()
    steps = np.diff([names, table["window"].to_numpy()], prepend=-1)
    heads = table.select(["summary", *_OF_WINDOWS]).take(first := np.flatnonzero(steps.any(0)))
    arrays = {name: _numbers(table[name]).astype(kind) for name, kind in NUMBERS.items()}
    arrays |= {name: _numbers(heads[name]) for name in _OF_WINDOWS} | {"first_row": first}
    shards = {name: list(_shards(table, name)) for name in VECTORS}
    return Scan(heads["summary"].to_pylist(), arrays, shards)


def _shards(table: pa.Table, name: str) -> Iterator[Any]:
    width = len(table[name][0].as_py())
    rows = 2 * _SHARD_BYTES // width // _BLOCK_ROWS * _BLOCK_ROWS
    for first in range(0, len(table), rows):
        part = table.slice(first, rows)
        vectors = np.frombuffer(b"".join(part[name].to_pylist()), np.int8).reshape(-1, width)
        yield _shard(vectors * part[f"{name}_step"].to_numpy()[:, None])


def _shard(vectors: NDArray[np.float32]) -> Any:
    """Faiss's fast scan, with 16 even levels for each dimension. Its own training takes minutes."""
    import faiss  # it brings an OpenMP runtime, which most jobs have no use for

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
