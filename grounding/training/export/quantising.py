"""Static INT8 for an image tower's encoder. The patch embedding, attention and heads stay FP32."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx

from grounding.engines.base import Arrays
from grounding.engines.onnx_runtime import runtime

# The second matrix of each MLP reads activations with huge outliers, and is left alone too.
_QUANTISED = re.compile(r"/layers\.\d+/(q_proj|k_proj|v_proj|out_proj|fc1)/MatMul$")


def quantise_static(file: Path, batches: Iterable[Arrays]) -> None:
    """Symmetric Q/DQ nodes, as TensorRT takes them, with ranges measured on `batches`."""
    if not (nodes := _nodes(file)):  # a detector of fixed classes stays in FP32
        return
    runtime()
    from onnxruntime import quantization

    feed = iter(batches)

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def get_next(self) -> Arrays | None:
            return next(feed, None)

    with _quiet():
        quantization.quantize_static(
            file,
            file,
            Reader(),
            quant_format=quantization.QuantFormat.QDQ,
            nodes_to_quantize=nodes,
            op_types_to_quantize=["MatMul"],
            per_channel=True,
            reduce_range=True,  # 8-bit weights overflow the 16-bit sums of CPUs without VNNI
            extra_options={
                "ActivationSymmetric": True,
                "OpTypesToExcludeOutputQuantization": ["MatMul"],
                "CalibMovingAverage": True,
            },
        )
    onnx.checker.check_model(str(file))


def _nodes(graph: Path) -> list[str]:
    return [node.name for node in onnx.load(graph).graph.node if _QUANTISED.search(node.name)]


@contextmanager
def _quiet() -> Iterator[None]:
    """The quantiser gives advice through the root logger."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
