"""Where the shipped checkpoint is. It needs no PyTorch."""

from pathlib import Path

DEFAULT_CHECKPOINT = Path(__file__).parents[1] / "data" / "default.safetensors"
