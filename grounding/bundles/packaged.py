"""The default graphs that the package holds, and filling in their weights from the hub's files.

`python -m grounding.training.export.packaging` writes what this reads.
"""

import io
import json
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from grounding.bundles.cache import write_checked
from grounding.bundles.manifest import (
    CHECKPOINT,
    MANIFEST,
    TOKEN_TABLE,
    VIEW_TOKENIZER,
    Bundle,
    GraphName,
    Manifest,
    Precision,
    open_bundle,
)
from grounding.engines.base import Arrays
from grounding.errors import InputError
from grounding.extractors.hub import fetch
from grounding.extractors.identity import ModelIdentity
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.siglip.identity import TOKEN_TABLE_TENSOR, VIEW_MODEL
from grounding.stgrn.default import DEFAULT_CHECKPOINT

GRAPHS_FOLDER = DEFAULT_CHECKPOINT.parent / "graphs"  # it has a folder for each precision
SOURCES = "sources.json"  # for each graph and each of its weights, a `WeightSource`
DERIVED = "derived.safetensors"  # the few weights that export computes, as "graph/name"
PUBLISHED = "model.safetensors"
MODEL_OF_GRAPH: dict[GraphName, ModelIdentity] = {
    "detector": DETECTOR,
    "text": DETECTOR,
    "views": VIEW_MODEL,
    "sentences": VIEW_MODEL,
}
CHECKED_GRAPHS: tuple[GraphName, ...] = ("detector", "views", "relations", "stgrn")  # on a GPU
_TABLE_ROWS = 8192  # converted at a time


class WeightSource(NamedTuple):
    """A graph's weight is a run of consecutive values of one published tensor."""

    tensor: str
    first: int
    is_transposed: bool

    def take(self, values: NDArray[Any], shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
        run = values.ravel()[self.first : self.first + math.prod(shape)].astype(dtype, copy=False)
        return run.reshape(shape[::-1]).T if self.is_transposed else run.reshape(shape)


def packaged_manifest(precision: Precision) -> Manifest:
    return open_bundle(GRAPHS_FOLDER / precision).manifest


def packaged_files(precision: Precision) -> list[Path]:
    """All that the default bundle is made from. The manifest gives the hashes of the rest."""
    return [GRAPHS_FOLDER / precision / MANIFEST, *map(reference_file, CHECKED_GRAPHS)]


def reference_file(graph: GraphName, root: Path = GRAPHS_FOLDER) -> Path:
    return root / f"{graph}-reference.npz"


def packaged_reference(graph: GraphName) -> tuple[Arrays, Arrays]:
    """Inputs, and what PyTorch gave for them in FP32."""
    with np.load(reference_file(graph)) as stored:
        inputs, outputs = (
            {key.removeprefix(side): stored[key] for key in stored if key.startswith(side)}
            for side in ("in/", "out/")
        )
    return inputs, outputs


def fill_files(folder: Path, precision: Precision, prefixes: tuple[str, ...] = ("",)) -> None:
    """Write the default bundle's files whose names start so, unless `folder` has them intact."""
    manifest, package = packaged_manifest(precision), GRAPHS_FOLDER / precision

    def fill(name: str) -> None:
        graph = next((g for g in MODEL_OF_GRAPH if name.startswith(f"{g}-")), None)
        if graph is None:
            source = DEFAULT_CHECKPOINT if name == CHECKPOINT else package / name
            remedy = "Install grounding again"
        else:
            wanted = "tokenizer.json" if name == VIEW_TOKENIZER else PUBLISHED
            source = fetch(MODEL_OF_GRAPH[graph], wanted)
            remedy = f"Delete {source.resolve()}, and it will be downloaded again"
        mismatch = f"{source} is damaged: it does not give the bundle's {name}. {remedy}."
        if name == TOKEN_TABLE:
            pieces = _token_table(source)
        elif graph and name != VIEW_TOKENIZER:
            pieces = _weights(package, graph, source)
        else:
            pieces = iter([source.read_bytes()])
        try:
            write_checked(folder / name, pieces, manifest.files[name], mismatch)
        except SafetensorError as error:
            raise InputError(mismatch) from error

    names = [name for name in Bundle(folder, manifest).damaged_files() if name.startswith(prefixes)]
    with ThreadPoolExecutor() as threads:
        list(threads.map(fill, names))


def _weights(package: Path, graph: GraphName, published_file: Path) -> Iterator[bytes]:
    """The file that the graph refers to, byte for byte as export wrote it."""
    import onnx  # slow to import

    sources = json.loads((package / SOURCES).read_bytes())[graph]
    model, end = onnx.load(package / f"{graph}.onnx", load_external_data=False), 0
    with safe_open(published_file, "np") as published, safe_open(package / DERIVED, "np") as own:
        for weight in (w for w in model.graph.initializer if w.external_data):
            if weight.name in sources:
                source = WeightSource(*sources[weight.name])
                dtype = onnx.helper.tensor_dtype_to_np_dtype(weight.data_type)
                values = source.take(published.get_tensor(source.tensor), tuple(weight.dims), dtype)
            else:
                values = own.get_tensor(f"{graph}/{weight.name}")
            offset = int({entry.key: entry.value for entry in weight.external_data}["offset"])
            yield bytes(offset - end)
            yield np.ascontiguousarray(values).tobytes()
            end = offset + values.nbytes


def _token_table(published_file: Path) -> Iterator[bytes]:
    """A .npy file in FP16, made in pieces since the published table takes 0.8 GB."""
    with safe_open(published_file, "np") as published:
        table, header = published.get_slice(TOKEN_TABLE_TENSOR), io.BytesIO()
        rows, width = table.get_shape()
        layout = {"descr": "<f2", "fortran_order": False, "shape": (rows, width)}
        np.lib.format.write_array_header_1_0(header, layout)
        yield header.getvalue()
        for first in range(0, rows, _TABLE_ROWS):
            yield table[first : min(first + _TABLE_ROWS, rows)].astype("<f2").tobytes()
