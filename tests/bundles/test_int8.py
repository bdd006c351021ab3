"""The default bundle of a CPU, against FP32."""

import numpy as np
import onnx
import pytest

from grounding.bundles.recipe import CPU_INT8, GPU_FP16
from grounding.bundles.reference import check_against_reference, stored_reference
from grounding.bundles.texts import load_text_encoders
from grounding.choices import EngineName
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.query import models as choosing

TEXTS = ["a red car.", "two people are fighting in a street.", "a dog."]


@pytest.mark.parametrize("graph", ["detector", "views"])
def test_an_image_tower_is_near_pytorch_and_the_same_in_any_batch(int8_bundle, graph):
    engine = OnnxCpu(int8_bundle.graph(graph))
    check_against_reference(engine, int8_bundle, graph)
    inputs, _ = stored_reference(int8_bundle, graph)
    together, alone = engine.run(inputs), engine.run({n: v[1:2] for n, v in inputs.items()})
    for name, values in alone.items():
        np.testing.assert_allclose(together[name][1:2], values, atol=1e-4)


def test_a_text_is_near_fp32_and_the_same_in_any_batch(int8_bundle, bundle):
    ours, theirs = (load_text_encoders(b, use_cache=False).views for b in (int8_bundle, bundle))
    together = ours(TEXTS)
    assert np.linalg.norm(together - theirs(TEXTS), axis=1).max() < 0.08
    np.testing.assert_allclose(together[:1], ours(TEXTS[:1]), atol=1e-5)


def test_its_sums_cannot_overflow_on_a_cpu_without_vnni(int8_bundle):
    weights = onnx.load(int8_bundle.graph("detector")).graph.initializer
    levels = [onnx.numpy_helper.to_array(w) for w in weights if w.data_type == w.INT8]
    assert len(levels) == 12 * 6
    assert 2 * 255 * max(int(np.abs(matrix).max()) for matrix in levels) < 2**15


def test_it_shares_indexes_and_jobs_with_fp32(int8_bundle, bundle):
    for name in ("hash", "detector_hash", "views_hash"):
        assert getattr(int8_bundle.manifest, name) == getattr(bundle.manifest, name)


def test_the_gpus_of_a_cluster_get_fp16_from_a_head_that_has_none(int8_bundle, bundle, monkeypatch):
    made = {CPU_INT8.precision: int8_bundle, GPU_FP16.precision: bundle}
    monkeypatch.setattr(choosing, "cached_bundle", lambda recipe, _: made[recipe.precision])
    default = choosing.choose_model(None, EngineName.ONNX_CPU, None)
    assert (default.bundle, default.for_gpus().bundle) == (int8_bundle, bundle)
    own = choosing.choose_model(str(int8_bundle.folder), EngineName.ONNX_CPU, None)
    assert own.for_gpus() == own
