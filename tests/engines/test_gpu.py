"""Real engines on a real GPU, with seeded weights at the real shapes and no download.

The PyTorch tests need nothing but PyTorch and NumPy.
"""

import numpy as np
import pytest
import torch

from grounding.bundles.precision import in_half
from grounding.engines.pytorch import Torch
from grounding.extractors.owlvit.network import seeded_detector

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"),
]


@pytest.fixture(scope="module")
def case():
    frames = np.random.default_rng(0).integers(0, 256, (16, 384, 640, 3), np.uint8)
    inputs = {"frames": frames, "sizes_px": np.tile(np.float32([640, 360]), (16, 1))}
    return inputs, Torch(seeded_detector()).run(inputs)


def assert_agrees(engine, case, tolerance):
    got = engine.run(case[0])
    for name in ("candidate_boxes", "candidate_scores"):
        np.testing.assert_allclose(got[name], case[1][name], atol=tolerance)


@pytest.mark.parametrize("half", [False, True])
def test_pytorch_on_cuda_agrees_with_the_cpu(case, half):
    module = in_half(seeded_detector()) if half else seeded_detector()
    assert_agrees(Torch(module, device="cuda"), case, 0.05 if half else 5e-3)


@pytest.mark.parametrize("half", [False, True])
@pytest.mark.parametrize("library", ["onnxruntime", "tensorrt"])
def test_exported_engines_agree_with_pytorch(case, half, library, tmp_path, monkeypatch):
    pytest.importorskip(library)
    from grounding.bundles.shapes import axes_of, seeded_inputs, shape_ranges
    from grounding.engines.onnx_runtime import OnnxCuda
    from grounding.engines.tensorrt.caching import Libraries, open_engine
    from grounding.stgrn.config import ModelConfig
    from grounding.training.export.graphs import write_graph

    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path))
    axes, file = axes_of("detector", ModelConfig(), 20), tmp_path / "detector.onnx"
    module = in_half(seeded_detector()) if half else seeded_detector()
    write_graph(module, axes, seeded_inputs(shape_ranges(axes, 1), "smallest"), file)
    if library == "tensorrt":
        engine = open_engine(
            Libraries.load(), file, "seeded", shape_ranges(axes, 16), lambda _: None
        )
    else:
        engine = OnnxCuda(file, fuse=half)
    assert_agrees(engine, case, 0.05 if half else 5e-3)
