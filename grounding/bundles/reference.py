"""PyTorch's outputs for fixed inputs, kept in a bundle so that any engine can check itself."""

from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load_file, save

from grounding.bundles.manifest import REFERENCE, Bundle, GraphName
from grounding.engines.base import Arrays, Engine
from grounding.errors import GroundingError

# What follows a TopK or an argmax can differ entirely on a near tie, and is judged by the tubes.
_DETECTOR_OUTPUTS = ("candidate_boxes", "candidate_scores", "frame_features")


def comparable(outputs: Arrays) -> Arrays:
    if "candidate_boxes" in outputs:
        return {name: outputs[name] for name in _DETECTOR_OUTPUTS}
    return {name: values for name, values in outputs.items() if values.dtype.kind == "f"}


def max_error(got: Arrays, expected: Arrays) -> float:
    """Absolute, or relative for values beyond 1. Infinite for a wrong shape or a NaN."""
    worst = 0.0
    for name, values in comparable(expected).items():
        if name not in got or got[name].shape != values.shape or not np.isfinite(got[name]).all():
            return float("inf")
        if name.endswith("_views"):  # each element of a unit vector is tiny, right or wrong
            errors = np.linalg.norm(got[name] - values, axis=-1)
        else:
            errors = np.abs(got[name] - values) / np.maximum(np.abs(values), 1)
        worst = max(worst, float(errors.max()))
    return worst


def pack_references(cases: Mapping[GraphName, tuple[Arrays, Arrays]]) -> bytes:
    return save(
        {
            f"{graph}/{side}/{name}": np.ascontiguousarray(values)
            for graph, (inputs, outputs) in cases.items()
            for side, arrays in (("in", inputs), ("out", comparable(outputs)))
            for name, values in arrays.items()
        }
    )


def check_against_reference(engine: Engine, bundle: Bundle, graph: GraphName) -> None:
    stored = load_file(bundle.folder / REFERENCE)
    inputs, expected = (
        {
            key.removeprefix(prefix): values
            for key, values in stored.items()
            if key.startswith(prefix)
        }
        for prefix in (f"{graph}/in/", f"{graph}/out/")
    )
    error = max_error(engine.run(inputs), expected)
    if error > bundle.manifest.tolerance(graph):
        raise GroundingError(
            f"its {graph} graph differs from the bundle's reference outputs by {error:.3g}, where "
            f"{bundle.manifest.tolerance(graph):g} is allowed"
        )
