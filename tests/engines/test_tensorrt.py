import gc
import hashlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from grounding.bundles.loading import open_checked
from grounding.bundles.shapes import SIZES, seeded_inputs
from grounding.engines.batching import Batched
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.engines.tensorrt.building import build_plan, shared_logger
from grounding.engines.tensorrt.caching import Libraries
from grounding.errors import GroundingError
from tests.engines.stand_in import USED, World


@pytest.fixture
def world(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path))
    world = World()
    world.open = lambda graph="relations": open_checked(
        bundle, graph, Libraries(world.trt, world.cuda)
    )
    return world


@pytest.fixture
def rtx():
    pytest.importorskip("tensorrt_rtx_libs")
    return pytest.importorskip("tensorrt_rtx_bindings")


def test_any_shape_runs_in_the_buffers_that_were_taken_once(world, bundle):
    plan, reference, taken = world.open(), OnnxCpu(bundle.graph("relations")), world.allocations
    for size in SIZES:
        inputs = seeded_inputs(bundle.manifest.shapes["relations"], size)
        np.testing.assert_equal(plan.run(inputs), reference.run(inputs))
    assert world.allocations == taken
    assert world.memory
    del plan
    gc.collect()
    assert not world.memory
    assert not world.streams


def test_an_engine_is_built_once_and_again_when_damaged_stale_or_for_another_machine(
    world, tmp_path
):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: world.open(), range(2)))
    assert world.builds == 1
    (file,) = tmp_path.rglob("*.plan")
    file.write_bytes(file.read_bytes()[:-9])
    world.open()
    file.write_bytes(hashlib.sha256(b"stale").digest() + b"stale")
    world.open()
    assert world.timings_given == [b"", b"timings", b"timings"]
    for name, value in (("card", b"Another"), ("version", "10.9.0")):
        setattr(world, name, value)
        world.open()
        world.open()
    assert world.builds == 5


def test_an_engine_that_misses_the_reference_is_refused_and_not_cached(world, tmp_path):
    world.error = 0.01
    with pytest.raises(GroundingError, match="differs from the bundle's reference"):
        world.open()
    assert not list(tmp_path.rglob("*.plan"))


def test_a_batch_is_split_at_the_profile_and_halved_when_memory_runs_out(world, bundle):
    engine = Batched(world.open("stgrn"), 8)
    world.most_bytes = sum(map(len, world.memory.values()))  # room for the check's batch of 4
    usual = seeded_inputs(bundle.manifest.shapes["stgrn"], "usual")
    inputs = {
        name: values if len(values) == 1 else np.concatenate([values] * 3)[:11]
        for name, values in usual.items()
    }
    got, expected = engine.run(inputs), OnnxCpu(bundle.graph("stgrn")).run(inputs)
    assert engine.most == 4
    for name, values in expected.items():
        np.testing.assert_allclose(got[name], values, atol=1e-5)
    world.most_bytes = 0
    with pytest.raises(GroundingError, match="out of memory"):
        Batched(world.open("stgrn"), 8).run(inputs)


def test_every_name_that_the_engine_uses_is_in_the_real_bindings(world, rtx):
    cuda = pytest.importorskip("cuda.bindings.runtime")
    world.open()
    assert {"IExecutionContext", "Builder", "cuda"} <= USED.keys()
    for owner, names in USED.items():
        real = {"trt": rtx, "cuda": cuda}.get(owner) or getattr(
            cuda if "cuda" in owner else rtx, owner
        )
        assert names <= set(dir(real)), owner


def test_the_real_builder_builds_and_gives_its_reason_when_it_cannot(rtx, bundle, tmp_path):
    shapes, logger = bundle.manifest.shapes["relations"], shared_logger(rtx)
    plan, _ = build_plan(rtx, logger, bundle.graph("relations"), shapes, b"a damaged timing cache")
    assert len(plan) > 10_000
    (tmp_path / "bad.onnx").write_bytes(b"nonsense")
    with pytest.raises(GroundingError, match=r"could not read bad\.onnx"):
        build_plan(rtx, logger, tmp_path / "bad.onnx", shapes, b"")
