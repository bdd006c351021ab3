"""An exported tower's attention, rewritten as ONNX Runtime's fused operator.

A bundle keeps the plain operators, which TensorRT and every other runtime can read. On CUDA the
fused one never stores the matrix of attention weights, which is most of a layer's memory traffic.
"""

import copy
import re
from collections.abc import Sequence
from pathlib import Path

import onnx

RUNTIME_DOMAIN = "com.microsoft"  # of the operators that only ONNX Runtime has
_OUTPUT_PROJECTION = re.compile(r"(.*/layers\.\d+)/out_proj/MatMul")


def with_fused_attention(file: Path) -> bytes | None:
    """The graph, less its weights. None if it has nothing to fuse, or is quantised."""
    model = onnx.load(file, load_external_data=False)
    if any("Quantize" in node.op_type for node in model.graph.node) or not fuse_attention(model):
        return None
    return bytes(model.SerializeToString())


def fuse_attention(model: onnx.ModelProto) -> bool:
    """In place, for a tower with no attention mask. False if it has no such layers."""
    graph = model.graph
    by_name = {node.name: node for node in graph.node}
    nodes = []
    for node in graph.node:
        if layer := _OUTPUT_PROJECTION.fullmatch(node.name):
            parts = [by_name[f"{layer[1]}/{name}_proj/Add"].output[0] for name in "qkv"]
            node.input[0] = f"{layer[1]}/attention"
            attention = onnx.helper.make_node(
                "MultiHeadAttention",
                parts,
                [node.input[0]],
                domain=RUNTIME_DOMAIN,
                num_heads=_heads(graph, parts[0]),
            )
            nodes.append(attention)
        nodes.append(node)
    has_fused = len(nodes) > len(graph.node)
    set_nodes(model, nodes)
    model.opset_import.append(onnx.helper.make_opsetid(RUNTIME_DOMAIN, 1))
    return has_fused


def set_nodes(model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto]) -> None:
    """Give the graph these nodes, and drop those nodes and weights that no output needs."""
    graph = model.graph
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(copy.copy(node))
    del graph.node[:]
    graph.node.extend(reversed(kept))
    for number in reversed(range(len(graph.initializer))):
        if graph.initializer[number].name not in needed:
            del graph.initializer[number]


def _heads(graph: onnx.GraphProto, query: str) -> int:
    """The query is reshaped to [batch, tokens, heads, depth], by a shape of four joined parts."""
    makers = {name: node for node in graph.node for name in node.output}
    reshape = next(n for n in graph.node if n.op_type == "Reshape" and n.input[0] == query)
    constant = makers[makers[reshape.input[1]].input[2]]
    return int(onnx.numpy_helper.to_array(constant.attribute[0].t).item())
