"""A large graph's weights, kept in a file beside it."""

import hashlib
import shutil
from pathlib import Path

import onnx

from grounding.io.files import sha256_of


def set_weights_apart(file: Path) -> None:
    """Move the weights to a file beside the graph, which loads far faster since it is mapped.

    That file is named by a hash, so the graph's own hash still changes with its weights.
    """
    model = onnx.load(file, load_external_data=False)
    # A graph of over 2 GB comes with its weights in many files, which its own hash does not cover.
    named = {
        e.value for w in model.graph.initializer for e in w.external_data if e.key == "location"
    }
    earlier = sorted(file.with_name(name) for name in named)
    digests = " ".join(map(sha256_of, [file, *earlier]))
    digest = hashlib.sha256(digests.encode()).hexdigest() if earlier else digests
    onnx.load_external_data_for_model(model, str(file.parent))
    for other in {*earlier, *file.parent.glob(f"{file.stem}-*.weights")}:
        other.unlink()
    weights = file.with_name(f"{file.stem}-{digest[:16]}.weights")
    onnx.save(model, file, save_as_external_data=True, location=weights.name)
    shutil.copymode(file, weights)  # ONNX makes it readable by its owner alone
