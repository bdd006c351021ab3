"""Which engines this machine can run."""

from importlib.util import find_spec

from grounding.choices import EngineName
from grounding.engines import onnx_runtime
from grounding.engines.devices import cuda_problem
from grounding.errors import InputError


def engine_problem(name: EngineName) -> str | None:
    """What is missing for this engine on this machine, with the remedy; None if nothing is."""
    if name in (EngineName.TENSORRT, EngineName.ONNX_CUDA) and (problem := cuda_problem()):
        return problem
    if name is EngineName.TENSORRT and not (find_spec("tensorrt") and find_spec("cuda")):
        return 'TensorRT is not installed; run pip install ".[gpu]" in the checkout'
    if (
        name is EngineName.ONNX_CUDA
        and onnx_runtime.CUDA not in onnx_runtime.runtime().get_available_providers()
    ):
        return "this ONNX Runtime has no CUDA provider; replace onnxruntime by onnxruntime-gpu"
    if name is EngineName.TORCH and not find_spec("torch"):
        return "PyTorch is not installed"
    return None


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
