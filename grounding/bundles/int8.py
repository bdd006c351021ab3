"""The towers' encoders in INT8, made from their FP32 graphs with no data.

A few tokens have activations that are a hundred times the rest, so each token gets its own scale.
That also keeps one picture or text from changing another of its batch. The patch embedding,
attention and the heads stay in FP32. ONNX Runtime picks the kernel for the CPU: AMX, VNNI, AVX2 or
Arm's dot product.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from grounding.engines.fusing import RUNTIME_DOMAIN, fuse_attention, set_nodes

# For each graph, its first layer in INT8. The views' layer 0 is the most sensitive to it.
QUANTISED = {"detector": 0, "views": 1, "sentences": 0}
_MATRIX = re.compile(r"/layers\.(\d+)/(q_proj|k_proj|v_proj|out_proj|fc1|fc2)/MatMul$")
_WEIGHT_LEVELS = 63  # 8-bit weights overflow the 16-bit sums of CPUs that have no VNNI
_CONSTANTS = {
    "int8/one": np.float32(1),
    "int8/zero_point": np.uint8(128),
    "int8/level": np.float32(1 / 127),
    "int8/least": np.float32(1e-12),
}


def quantise_towers(folder: Path) -> None:
    """Rewrite a folder's `QUANTISED` graphs, each with its weights inside it."""
    for name, first_layer in QUANTISED.items():
        if not (file := folder / f"{name}.onnx").exists():
            continue
        if not fuse_attention(model := onnx.load(file)):  # as in a detector of fixed classes
            continue
        _fuse_gelu(model)
        _quantise_matrices(model, first_layer)
        onnx.save(model, file)


def _fuse_gelu(model: onnx.ModelProto) -> None:
    """Export spells SigLIP's activation in nine steps, which take as long as an INT8 product."""
    by_name, nodes = {node.name: node for node in model.graph.node}, []
    for node in model.graph.node:
        layer = node.name.removesuffix("/fc2/MatMul")
        if _MATRIX.search(node.name) and f"{layer}/Tanh" in by_name:
            bias, product = by_name[f"{layer}/fc1/Add"].input
            node.input[0] = f"{layer}/gelu"
            nodes.append(_node("FastGelu", [product, bias], node.input[0], domain=RUNTIME_DOMAIN))
        nodes.append(node)
    set_nodes(model, nodes)


def _quantise_matrices(model: onnx.ModelProto, first_layer: int) -> None:
    graph, nodes = model.graph, list[onnx.NodeProto]()
    weights = {weight.name: weight for weight in graph.initializer}
    readers = defaultdict(list)  # of each input: the query, key and value share theirs
    for node in graph.node:
        if (found := _MATRIX.search(node.name)) and int(found[1]) >= first_layer:
            readers[node.input[0]].append(node)
    added: dict[str, Any] = dict(_CONSTANTS)
    for node in graph.node:
        products = readers.get(source := node.input[0] if node.input else "", [])
        if node not in products:
            nodes.append(node)
        elif node == products[0]:
            matrices = [numpy_helper.to_array(weights[product.input[1]]) for product in products]
            added[f"{source}/smoothing"] = smoothing = _smoothing(matrices)
            nodes += _quantise_tokens(source)
            for product, matrix in zip(products, matrices, strict=True):
                levels, steps = _levels(matrix / smoothing[:, None])
                added |= {f"{product.name}/levels": levels, f"{product.name}/steps": steps}
                nodes += _multiply(source, product.name, product.output[0])
    graph.initializer.extend(numpy_helper.from_array(v, name) for name, v in added.items())
    set_nodes(model, nodes)


def _smoothing(matrices: list[NDArray[np.float32]]) -> NDArray[np.float32]:
    """A factor for each input channel, which the weights give up to the activations.

    A channel with outliers has small weights, so this evens out both sides, as SmoothQuant does
    with measured ranges. It is rounded to FP16 so that every machine gets the same bits.
    """
    squares = np.mean([np.square(matrix).mean(1, dtype=np.float64) for matrix in matrices], 0)
    return np.asarray(((squares + 1e-12) ** 0.25).astype(np.float16), np.float32)


def _levels(matrix: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """The matrix in whole steps, and each column's step."""
    steps = np.maximum(np.abs(matrix).max(0), 1e-12) / np.float32(_WEIGHT_LEVELS)
    return np.rint(matrix / steps).astype(np.int8), steps


def _quantise_tokens(x: str) -> Iterator[onnx.NodeProto]:
    yield _node("Mul", [x, f"{x}/smoothing"], f"{x}/smooth")
    yield _node("Abs", [f"{x}/smooth"], f"{x}/sizes")
    yield _node("ReduceMax", [f"{x}/sizes"], f"{x}/largest", axes=[-1])
    yield _node("Max", [f"{x}/largest", "int8/least"], f"{x}/range")
    yield _node("Mul", [f"{x}/range", "int8/level"], f"{x}/steps")
    yield _node("Reciprocal", [f"{x}/steps"], f"{x}/gains")
    yield _node("Mul", [f"{x}/smooth", f"{x}/gains"], f"{x}/scaled")
    yield _node("QuantizeLinear", [f"{x}/scaled", "int8/one", "int8/zero_point"], f"{x}/levels")


def _multiply(x: str, w: str, output: str) -> Iterator[onnx.NodeProto]:
    inputs = [f"{x}/levels", f"{w}/levels", "int8/one", f"{w}/steps", "int8/zero_point"]
    yield _node("MatMulIntegerToFloat", inputs, f"{w}/columns", domain=RUNTIME_DOMAIN)
    yield _node("Mul", [f"{w}/columns", f"{x}/steps"], output)


def _node(operator: str, inputs: list[str], output: str, **attributes: Any) -> onnx.NodeProto:
    return onnx.helper.make_node(operator, inputs, [output], f"{output}/{operator}", **attributes)
