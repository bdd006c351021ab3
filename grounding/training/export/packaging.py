"""Writes the default graphs that the package holds, less the weights that the hub publishes.

    python -m grounding.training.export.packaging [BUNDLE...]

Run it after changing the shipped checkpoint, a default recipe or the code of a graph. It exports
each default recipe through the parity gate, unless it is given bundles that were exported so.
"""

import json
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from grounding.bundles import packaged
from grounding.bundles.cache import write_manifest
from grounding.bundles.default import DEFAULT_RECIPES
from grounding.bundles.manifest import REFERENCE, TOKENIZER, Bundle, open_bundle
from grounding.bundles.packaged import WeightSource
from grounding.bundles.recipe import CPU_INT8
from grounding.bundles.reference import stored_reference
from grounding.engines.base import Arrays
from grounding.extractors.hub import fetch
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.training.export.bundling import CheckData, export_bundle


def package(bundles: Sequence[Bundle], root: Path) -> None:
    """They share the first one's reference outputs, which are PyTorch's in FP32 for any of them."""
    for bundle in bundles:
        (folder := root / bundle.manifest.precision).mkdir(parents=True, exist_ok=True)
        _package_manifest(bundle, folder)
        if bundle.manifest.precision != CPU_INT8.precision:  # which is made from FP32
            _package_graphs(bundle, folder)
    for graph in packaged.CHECKED_GRAPHS:
        sides = zip(("in", "out"), stored_reference(bundles[0], graph), strict=True)
        arrays = {f"{side}/{name}": part[name] for side, part in sides for name in sorted(part)}
        np.savez_compressed(packaged.reference_file(graph, root), allow_pickle=False, **arrays)


def _package_graphs(bundle: Bundle, folder: Path) -> None:
    for name in bundle.manifest.shapes:
        shutil.copyfile(bundle.graph(name), folder / bundle.graph(name).name)
    sources: dict[str, dict[str, WeightSource]] = {}
    derived: Arrays = {}
    for graph, model in packaged.MODEL_OF_GRAPH.items():
        published, sources[graph] = load_file(fetch(model, packaged.PUBLISHED)), {}
        for weight in onnx.load(bundle.graph(graph), load_external_data=False).graph.initializer:
            if weight.external_data:
                values = onnx.numpy_helper.to_array(weight, str(bundle.folder))
                if source := _find_source(values, published):
                    sources[graph][weight.name] = source
                else:
                    derived[f"{graph}/{weight.name}"] = values
    (folder / packaged.SOURCES).write_text(json.dumps(sources) + "\n")
    (folder / packaged.DERIVED).write_bytes(save(derived))


def _package_manifest(bundle: Bundle, folder: Path) -> None:
    manifest = bundle.manifest.model_copy(deep=True)
    del manifest.files[REFERENCE], manifest.files[TOKENIZER]
    assert manifest.parity is not None
    for measured in manifest.parity.graphs.values():
        measured.speed_up = 0  # this machine's says nothing of a user's
    write_manifest(folder, manifest)


def _find_source(values: NDArray[Any], published: Arrays) -> WeightSource | None:
    """Export transposes matrices, drops a tensor's first row, and splits attention's in three."""
    size = values.size
    for name, tensor in published.items():
        for first in (0, size, tensor.size - size):
            if 0 <= first <= tensor.size - size and (
                values.dtype.type(tensor.flat[first]) == values.flat[0]
            ):
                for source in (WeightSource(name, first, flag) for flag in (False, True)):
                    if np.array_equal(source.take(tensor, values.shape, values.dtype), values):
                        return source
    return None


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bundles = [open_bundle(Path(folder)) for folder in sys.argv[1:]] or [
            export_bundle(DEFAULT_CHECKPOINT, r, Path(scratch, r.precision), CheckData(), print)
            for r in DEFAULT_RECIPES
        ]
        package(bundles, packaged.GRAPHS_FOLDER)


if __name__ == "__main__":
    main()
