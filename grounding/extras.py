"""The optional parts of an install, and the words that tell a user which one to add."""

from importlib.util import find_spec
from typing import Literal

from grounding.errors import InputError

_MODULES = {
    "train": ("torch",),
    "verify": ("torch", "torchvision", "transformers", "num2words"),
    "models": ("torch", "torchvision", "transformers", "timm"),
}


def install_hint(extra: Literal["train", "verify", "models", "gpu", "decord"]) -> str:
    return f'add the {extra} extra with pip install ".[{extra}]" in the checkout'


def require_extra(extra: Literal["train", "verify", "models"], purpose: str) -> None:
    if missing := [name for name in _MODULES[extra] if not find_spec(name)]:
        needed = "PyTorch" if missing[0] == "torch" else missing[0]
        raise InputError(f"{purpose} needs {needed}: {install_hint(extra)}.")
