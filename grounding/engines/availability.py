"""Which engines this machine can run."""

from importlib.util import find_spec

from grounding.choices import EngineName
from grounding.engines import onnx_runtime
from grounding.engines.devices import cuda_problem
from grounding.errors import InputError
from grounding.extras import install_hint


def engine_problem(name: EngineName) -> str | None:
    """What is missing for this engine on this machine, with the remedy; None if nothing is."""
    if name in (EngineName.TENSORRT, EngineName.ONNX_CUDA) and (problem := cuda_problem()):
        return problem
    if name is EngineName.TENSORRT and not (find_spec("tensorrt") and find_spec("cuda")):
        return f"TensorRT is not installed; {install_hint('gpu')}"
    if (
        name is EngineName.ONNX_CUDA
        and onnx_runtime.CUDA not in onnx_runtime.runtime().get_available_providers()
    ):
        return "this ONNX Runtime has no CUDA provider; replace onnxruntime by onnxruntime-gpu"
    if name is EngineName.TORCH and not find_spec("torch"):
        return f"PyTorch is not installed; {install_hint('train')}"
    if name is EngineName.ONNX_CUDA and not onnx_runtime.has_cuda_libraries():
        return f"CUDA's libraries are not installed; {install_hint('gpu')}"
    return None


def has_gpu_engine() -> bool:
    """Is there a GPU, and are the libraries of some engine for it installed?"""
    return not cuda_problem() and (
        not engine_problem(EngineName.TENSORRT)
        or not engine_problem(EngineName.ONNX_CUDA)
        or torch_device() == "cuda"
    )


def idle_gpu_problem() -> str | None:
    """The remedy, if this machine has a GPU that no installed engine can use."""
    if cuda_problem() or has_gpu_engine():
        return None
    return f"this machine has a GPU, but not the libraries to use it; {install_hint('gpu')}"


def require_engine(name: EngineName) -> None:
    if problem := engine_problem(name):
        raise unusable(name, problem)


def unusable(name: EngineName, cause: object) -> InputError:
    return InputError(f"the {name} engine cannot be used: {cause}.")


def torch_device() -> str:
    if not find_spec("torch"):
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
