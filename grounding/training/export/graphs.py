"""A PyTorch module written as ONNX."""

import warnings
from pathlib import Path

import onnx
import torch

from grounding.bundles.manifest import GraphName
from grounding.bundles.precision import in_half
from grounding.bundles.recipe import Recipe
from grounding.bundles.shapes import (
    DEFAULT_SIZES,
    Axes,
    ModelSizes,
    Size,
    axes_of,
    seeded_inputs,
    shape_ranges,
)
from grounding.engines.base import Arrays
from grounding.engines.pytorch import named_outputs
from grounding.stgrn.config import ModelConfig

_OPSET = 17


def export_graph(
    name: GraphName,
    module: torch.nn.Module,
    config: ModelConfig,
    recipe: Recipe,
    file: Path,
    sizes: ModelSizes = DEFAULT_SIZES,
) -> None:
    """One of a bundle's graphs, in FP32 or FP16. INT8 is made from FP32 afterwards."""
    axes = axes_of(name, config, recipe.regions, sizes)
    size: Size = "smallest" if name == "detector" else "usual"
    example = seeded_inputs(shape_ranges(axes, 1), size, sizes)
    write_graph(in_half(module) if recipe.precision == "fp16" else module, axes, example, file)


def write_graph(module: torch.nn.Module, axes: Axes, example: Arrays, file: Path) -> None:
    inputs = tuple(torch.from_numpy(example[name]) for name in axes)
    varying = {
        name: {place: axis for place, axis in enumerate(shape) if isinstance(axis, str)}
        for name, shape in axes.items()
    }
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about tracing; parity at other shapes is the real check
        # The tracing exporter keeps a GRU as one node of any length, which TensorRT needs, and
        # names nodes by their modules, which selective INT8 needs.
        torch.onnx.export(
            module.eval(),
            inputs,
            str(file),
            input_names=list(axes),
            output_names=list(named_outputs(module(*inputs))),
            dynamic_axes=varying,
            opset_version=_OPSET,
            dynamo=False,
        )
    onnx.checker.check_model(str(file))
