"""ONNX Runtime, on the CPU or on CUDA."""

import os
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays
from grounding.errors import InputError

CUDA = "CUDAExecutionProvider"
_FATAL_ONLY = 4


def runtime() -> ModuleType:
    """The library, imported with its telemetry off. Nothing else may import it first."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    module: ModuleType = onnxruntime
    return module


def _session(
    graph: Path | bytes, threads: int, providers: list[str], *, prepack: bool = True
) -> Any:
    library = runtime()
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # Waiting threads would otherwise spin on cores that the decoders need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not prepack:
        options.add_session_config_entry("session.disable_prepacking", "1")
    source = graph if isinstance(graph, bytes) else str(graph)
    return library.InferenceSession(source, options, providers, enable_fallback=False)


class OnnxCpu:
    def __init__(self, graph: Path | bytes, *, threads: int = 0, prepack: bool = True) -> None:
        """Without `prepack` its weights are not rearranged, so it loads sooner and runs slower."""
        self._session = _session(graph, threads, ["CPUExecutionProvider"], prepack=prepack)

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        feed = {item.name: inputs[item.name] for item in self._session.get_inputs()}
        names = [item.name for item in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, feed), strict=True))


class OnnxCuda:
    def __init__(self, graph: Path | bytes) -> None:
        runtime().preload_dlls()  # finds CUDA and cuDNN where pip put them
        try:
            self._session = _session(graph, 1, [CUDA])
        except Exception as error:  # each of its failures is a bare class of its own
            raise InputError(f"ONNX Runtime could not start its CUDA provider ({error})") from error
        if CUDA not in self._session.get_providers():  # it falls back to the CPU without a word
            raise InputError("ONNX Runtime could not start its CUDA provider")

    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        binding = self._session.io_binding()
        for item in self._session.get_inputs():
            binding.bind_cpu_input(item.name, np.ascontiguousarray(inputs[item.name]))
        names = [item.name for item in self._session.get_outputs()]
        for name in names:
            binding.bind_output(name, "cuda")
        try:
            self._session.run_with_iobinding(binding)
        except Exception as error:  # the library has no class for this, only words
            if any(
                words in str(error).lower() for words in ("out of memory", "failed to allocate")
            ):
                raise MemoryError(str(error)) from error
            raise
        return dict(zip(names, binding.copy_outputs_to_cpu(), strict=True))
