"""A large graph's weights, kept in a file beside it."""

import shutil
from pathlib import Path

import onnx

from grounding.io.files import sha256_of


def set_weights_apart(file: Path) -> None:
    """Move the weights to a file beside the graph, which loads far faster since it is mapped.

    That file is named by a hash, so the graph's own hash still changes with its weights.
    """
    weights = file.with_name(f"{file.stem}-{sha256_of(file)[:16]}.weights")
    onnx.save(onnx.load(file), file, save_as_external_data=True, location=weights.name)
    shutil.copymode(file, weights)  # ONNX makes it readable by its owner alone
