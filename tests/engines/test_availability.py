"""A machine with a GPU and none of the libraries for it."""

import pytest

from grounding.bundles import loading
from grounding.bundles.default import default_recipe
from grounding.bundles.recipe import CPU_INT8, GPU_FP16
from grounding.choices import EngineName
from grounding.cli import checkup
from grounding.engines import availability, onnx_runtime
from grounding.errors import NoGpuEngineError


@pytest.fixture(autouse=True)
def _bare_gpu(bundle, monkeypatch):
    for module in (availability, loading, checkup):
        monkeypatch.setattr(module, "cuda_problem", lambda: None)
    monkeypatch.setattr(availability, "find_spec", lambda _: None)
    monkeypatch.setattr(onnx_runtime, "has_cuda_libraries", lambda: False)


def test_it_uses_the_cpu_and_is_told_of_the_extra(bundle, monkeypatch):
    warnings = []
    monkeypatch.setattr(loading.log, "warning", lambda text, *parts: warnings.append(text % parts))
    assert loading.load_models(bundle, EngineName.AUTO).engine is EngineName.ONNX_CPU
    assert [".[gpu]" in text for text in warnings] == [True]
    with pytest.raises(NoGpuEngineError, match=r"\.\[gpu\]"):
        loading.load_models(bundle, EngineName.AUTO, needs_gpu=True)


def test_doctor_names_the_extra():
    gpu = next(finding for finding in checkup.examine(None, None) if finding.subject == "GPU")
    assert (gpu.state, ".[gpu]" in gpu.detail) == ("problem", True)


def test_the_fp16_bundle_is_chosen_only_once_an_engine_can_use_the_gpu(monkeypatch):
    assert default_recipe(EngineName.AUTO) == CPU_INT8
    monkeypatch.setattr(availability, "find_spec", lambda name: name != "torch")
    assert default_recipe(EngineName.AUTO) == GPU_FP16
