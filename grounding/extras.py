"""The optional parts of an install, and the words that tell a user which one to add."""

from importlib.util import find_spec
from typing import Literal

from grounding.errors import InputError


def install_hint(extra: Literal["train", "gpu", "decord"]) -> str:
    return f'add the {extra} extra with pip install ".[{extra}]" in the checkout'


def require_pytorch(purpose: str) -> None:
    if not find_spec("torch"):
        raise InputError(f"{purpose} needs PyTorch: {install_hint('train')}.")
