"""An exported tower's attention, rewritten as ONNX Runtime's fused operator.

A bundle keeps the plain operators, which TensorRT and every other runtime can read. On CUDA the
fused one never stores the matrix of attention weights, which is most of a layer's memory traffic.
"""

import re
from pathlib import Path

import onnx

_OUTPUT_PROJECTION = re.compile(r"(.*/layers\.\d+)/out_proj/MatMul")


def fuse_attention(file: Path) -> bytes | None:
    """For a tower with no attention mask. None if it has nothing to fuse, or is quantised."""
    model = onnx.load(file, load_external_data=False)
    graph = model.graph
    if any("Quantize" in node.op_type for node in graph.node):
        return None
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
                domain="com.microsoft",
                num_heads=_heads(graph, parts[0]),
            )
            nodes.append(attention)
        nodes.append(node)
    if len(nodes) == len(graph.node):
        return None
    needed, kept = {output.name for output in graph.output}, []
    for node in reversed(nodes):
        if needed.intersection(node.output):
            needed.update(node.input)
            kept.append(node)
    fused = onnx.helper.make_graph(
        kept[::-1], graph.name, graph.input, graph.output, graph.initializer
    )
    versions = [*model.opset_import, onnx.helper.make_opsetid("com.microsoft", 1)]
    rewritten = onnx.helper.make_model(fused, opset_imports=versions, ir_version=model.ir_version)
    return bytes(rewritten.SerializeToString())


def _heads(graph: onnx.GraphProto, query: str) -> int:
    """The query is reshaped to [batch, tokens, heads, depth], by a shape of four joined parts."""
    makers = {name: node for node in graph.node for name in node.output}
    reshape = next(n for n in graph.node if n.op_type == "Reshape" and n.input[0] == query)
    constant = makers[makers[reshape.input[1]].input[2]]
    return int(onnx.numpy_helper.to_array(constant.attribute[0].t).item())
