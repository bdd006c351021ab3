"""ONNX Runtime, on the CPU or on CUDA."""

import ctypes
import os
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Names
from grounding.errors import InputError

CUDA = "CUDAExecutionProvider"
_FATAL_ONLY = 4
_OUT_OF_MEMORY = ("out of memory", "failed to allocate")
_WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"


def runtime() -> ModuleType:
    """The library, imported with its telemetry off. Nothing else may import it first."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.set_default_logger_severity(_FATAL_ONLY)
    module: ModuleType = onnxruntime
    return module


def has_cuda_libraries() -> bool:
    """From pip's packages or the system. cuBLAS stands for them all, as the provider links it."""
    major = runtime().cuda_version.partition(".")[0]
    name = f"cublas64_{major}.dll" if sys.platform == "win32" else f"libcublas.so.{major}"
    from_pip = find_spec("nvidia")
    folders = from_pip.submodule_search_locations if from_pip else None
    if any(any(Path(folder).rglob(name)) for folder in folders or ()):
        return True
    try:
        ctypes.CDLL(name)
    except OSError:
        return False
    return True


def _session(
    graph: Path | bytes,
    threads: int,
    providers: list[str],
    *,
    prepack: bool = True,
    fuse: bool = False,
) -> Any:
    library = runtime()
    options = library.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = _FATAL_ONLY
    # Waiting threads would otherwise spin on cores that the decoders need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if not prepack:
        options.add_session_config_entry("session.disable_prepacking", "1")
    if fuse and isinstance(graph, Path):
        from grounding.engines.fusing import with_fused_attention

        options.add_session_config_entry(_WEIGHTS_FOLDER, str(graph.parent))
        graph = with_fused_attention(graph) or graph
    source = graph if isinstance(graph, bytes) else str(graph)
    return library.InferenceSession(source, options, providers, enable_fallback=False)


class OnnxCpu:
    def __init__(
        self, graph: Path | bytes, *, threads: int = 0, prepack: bool = True, fuse: bool = False
    ) -> None:
        """Without `prepack` its weights are not rearranged, so it loads sooner and runs slower."""
        self._session = _session(
            graph, threads, ["CPUExecutionProvider"], prepack=prepack, fuse=fuse
        )

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        feed = {item.name: inputs[item.name] for item in self._session.get_inputs()}
        names = list(outputs) or [item.name for item in self._session.get_outputs()]
        return dict(zip(names, self._session.run(names, feed), strict=True))


class OnnxCuda:
    """It runs on one thread of its own, since the provider keeps handles and plans for each."""

    def __init__(self, graph: Path | bytes, *, fuse: bool = False) -> None:
        # On Hopper, fused attention would go to cuDNN, which builds a plan for each shape.
        os.environ["ORT_ENABLE_CUDNN_FLASH_ATTENTION"] = "0"
        runtime().preload_dlls()  # finds CUDA and cuDNN where pip put them
        try:
            self._session = _session(graph, 1, [CUDA], fuse=fuse)
        except Exception as error:  # each of its failures is a bare class of its own
            raise InputError(f"ONNX Runtime could not start its CUDA provider ({error})") from error
        if CUDA not in self._session.get_providers():  # it falls back to the CPU without a word
            raise InputError("ONNX Runtime could not start its CUDA provider")
        self._thread = ThreadPoolExecutor(1)

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        try:
            return self._thread.submit(self._run, inputs, outputs).result()
        except Exception as error:  # the library has no class for this, only words
            if any(words in str(error).lower() for words in _OUT_OF_MEMORY):
                raise MemoryError(str(error)) from error
            raise

    def _run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names) -> Arrays:
        binding = self._session.io_binding()
        for item in self._session.get_inputs():
            binding.bind_cpu_input(item.name, np.ascontiguousarray(inputs[item.name]))
        names = list(outputs) or [item.name for item in self._session.get_outputs()]
        for name in names:
            binding.bind_output(name, "cuda")
        self._session.run_with_iobinding(binding)
        return dict(zip(names, binding.copy_outputs_to_cpu(), strict=True))
