"""An engine with damaged outputs must get no work."""

from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

from grounding.bundles import loading
from grounding.bundles.reference import check_against_reference, stored_reference
from grounding.choices import EngineName
from grounding.engines import onnx_runtime
from grounding.engines.fusing import with_fused_attention
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.errors import GroundingError, NoGpuEngineError
from grounding.query.tube_check import TubeCheck

HARMS = {
    "zeros": lambda values: 0 * values,
    "a NaN": lambda values: np.where(np.arange(values.size).reshape(values.shape), values, np.nan),
    "signs": lambda values: -values,
    "the last item alone": lambda values: np.concatenate([values[:-1], 0 * values[-1:]]),
}


@pytest.mark.parametrize("precision", ["fp32", "int8-static"])
@pytest.mark.parametrize("graph", ["detector", "views", "relations", "stgrn"])
def test_any_damaged_output_fails_even_at_the_loosest_tolerance(bundle, graph, precision):
    if precision != "fp32":
        loosest = bundle.manifest.model_copy(update={"precision": precision, "tolerances": {}})
        bundle = replace(bundle, manifest=loosest)
    _, right = stored_reference(bundle, graph)
    check_against_reference(Mock(**{"run.return_value": right}), bundle, graph)
    assert graph != "detector" or "embeddings" in right
    for name in (name for name, values in right.items() if values.dtype.kind == "f"):
        for harm in HARMS.values():
            engine = Mock(**{"run.return_value": right | {name: harm(right[name])}})
            with pytest.raises(GroundingError, match="differs from the bundle's reference"):
                check_against_reference(engine, bundle, graph)


class Damaged:
    """Right on the reference's inputs, and wrong on any frame of another size."""

    def __init__(self, engine):
        self._engine = engine

    def run(self, inputs, outputs=()):
        results = self._engine.run(inputs, outputs)
        if "frames" in inputs and inputs["frames"].shape[1:3] != (384, 640):
            results["boxes_xyxy"] = results["boxes_xyxy"] / 2
        return results


@pytest.mark.slow
def test_a_gpu_engine_gets_work_only_once_its_tubes_are_the_cpus(bundle, monkeypatch):
    check = TubeCheck.on_cpu(bundle, training_free=False)
    monkeypatch.setattr(loading, "cuda_problem", lambda: None)
    monkeypatch.setattr(loading, "_FASTEST_FIRST", (EngineName.ONNX_CUDA,))
    monkeypatch.setattr(loading, "engine_problem", lambda _: None)
    monkeypatch.setattr(onnx_runtime, "OnnxCuda", OnnxCpu)
    models = loading.load_models(bundle, EngineName.AUTO, needs_gpu=True, check_tubes=check)
    assert models.engine is EngineName.ONNX_CUDA

    monkeypatch.setattr(onnx_runtime, "OnnxCuda", lambda file, fuse: Damaged(OnnxCpu(file)))
    with pytest.raises(NoGpuEngineError, match="is not the CPU's"):
        loading.load_models(bundle, EngineName.AUTO, needs_gpu=True, check_tubes=check)


@pytest.mark.parametrize("graph", ["detector", "views"])
def test_fused_attention_gives_the_reference_outputs(bundle, graph):
    assert with_fused_attention(bundle.graph(graph)).count(b"MultiHeadAttention") == 12
    check_against_reference(OnnxCpu(bundle.graph(graph), fuse=True), bundle, graph)
