"""The CUDA engine's own code, on a session that stands in for the provider."""

import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest

from grounding.engines import onnx_runtime
from grounding.engines.batching import Batched, Padded


class Doubler:
    def __init__(self):
        self.calls, self.room = set(), 64

    def get_providers(self):
        return [onnx_runtime.CUDA]

    def get_inputs(self):
        return [SimpleNamespace(name="x")]

    def io_binding(self):
        held = []

        def upload(_, values):
            if len(values) > self.room:
                raise RuntimeError("Failed to allocate memory for requested buffer")
            self.calls.add((threading.get_ident(), len(values)))
            held.append(2 * values)

        return SimpleNamespace(
            bind_cpu_input=upload, bind_output=lambda *_: None, copy_outputs_to_cpu=lambda: held
        )

    def run_with_iobinding(self, _):
        pass


@pytest.fixture
def session(monkeypatch):
    session = Doubler()
    monkeypatch.setenv("ORT_ENABLE_CUDNN_FLASH_ATTENTION", "1")
    monkeypatch.setattr(onnx_runtime.runtime(), "preload_dlls", lambda: None, raising=False)
    monkeypatch.setattr(onnx_runtime, "_session", lambda *_, **__: session)
    return session


def test_any_batch_from_any_thread_runs_on_one_thread_in_a_few_sizes(session):
    engine = Padded(onnx_runtime.OnnxCuda(b""))
    given = [np.arange(size) for size in range(1, 65)]
    with ThreadPoolExecutor(64) as pool:
        got = list(pool.map(lambda x: engine.run({"x": x}, ("y",))["y"], given))
    np.testing.assert_equal(got, [2 * x for x in given])
    threads, sizes = map(set, zip(*session.calls, strict=True))
    assert (len(threads), sizes) == (1, {1, 2, 4, 8, 16, 32, 64})


def test_an_upload_that_runs_out_of_memory_halves_the_batch(session):
    session.room = 16
    engine = Batched(Padded(onnx_runtime.OnnxCuda(b"")), 64)
    np.testing.assert_equal(engine.run({"x": np.arange(40)}, ("y",))["y"], 2 * np.arange(40))
    assert engine.most == 10
