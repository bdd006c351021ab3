"""PyTorch's outputs for fixed inputs, kept in a bundle so that any engine can check itself."""

import math
from collections.abc import Mapping

import numpy as np
from safetensors.numpy import load_file, save

from grounding.bundles.manifest import REFERENCE, VIEWS_REFERENCE, Bundle, GraphName, Precision
from grounding.engines.base import Arrays, Engine
from grounding.errors import GroundingError
from grounding.extractors.tiles import REGION_OUTPUTS
from grounding.geometry import pairwise_iou

# The least and the most that an output's tolerance can be. An output of zeros has an error of 1.
TOLERANCE_RANGES: dict[Precision, tuple[float, float]] = {
    "fp32": (0.002, 0.005),
    "fp16": (0.03, 0.15),
    "int8-dynamic": (0.03, 0.7),
    "int8-static": (0.03, 0.7),
}
_HEADROOM = 3.0  # another device may have this many times the error that export measured
_REGIONS_COMPARED = 5  # of each frame; the fainter ones change places on a near tie


def relative_errors(got: Arrays, expected: Arrays) -> dict[str, float]:
    """For each output, the worst item's distance from its reference, over that reference's size.

    It is infinite for a wrong shape or a NaN. A frame's regions come in the order of their scores,
    so each of the best is set against the one that has its box, and the median counts.
    """
    errors, floats = {}, {n: values for n, values in expected.items() if values.dtype.kind == "f"}
    if broken := [name for name, values in floats.items() if not _is_sound(got.get(name), values)]:
        return dict.fromkeys(broken, math.inf)
    if "boxes_xyxy" in floats:
        best = expected["boxes_xyxy"][:, :_REGIONS_COMPARED]
        partners = np.arange(len(best))[:, None], pairwise_iou(best, got["boxes_xyxy"]).argmax(-1)
    for name, values in floats.items():
        ours, theirs = got[name][:, None], values[:, None]
        if name == "candidate_scores":  # nearly all are tiny, and it is their logits that count
            ours, theirs = (np.log(np.maximum(v, 1e-30)) for v in (ours, theirs))
        elif "boxes_xyxy" in floats and name in REGION_OUTPUTS:
            ours, theirs = got[name][partners], values[:, :_REGIONS_COMPARED]
        distance, size = (
            np.linalg.norm(v.reshape(*v.shape[:2], -1), axis=-1) for v in (ours - theirs, theirs)
        )
        errors[name] = float((np.median(distance, 1) / np.maximum(np.median(size, 1), 1e-6)).max())
    return errors


def max_error(got: Arrays, expected: Arrays) -> float:
    """What a recipe limits: the worst element's error, relative only for values beyond 1."""
    names = [name for name, values in expected.items() if values.dtype.kind == "f"]
    if "candidate_boxes" in names:
        names = [name for name in names if name not in REGION_OUTPUTS]
    if not all(_is_sound(got.get(name), expected[name]) for name in names):
        return math.inf
    return max(
        float((np.abs(got[n] - expected[n]) / np.maximum(np.abs(expected[n]), 1)).max())
        for n in names
    )


def tolerance_for(measured: float, precision: Precision) -> float:
    return float(np.clip(_HEADROOM * measured, *TOLERANCE_RANGES[precision]))


def pack_references(cases: Mapping[GraphName, tuple[Arrays, Arrays]]) -> bytes:
    return save(
        {
            f"{graph}/{side}/{name}": np.ascontiguousarray(values)
            for graph, (inputs, outputs) in cases.items()
            for side, arrays in (("in", inputs), ("out", outputs))
            for name, values in arrays.items()
        }
    )


def stored_reference(bundle: Bundle, graph: GraphName) -> tuple[Arrays, Arrays]:
    """The inputs and the outputs."""
    is_added = graph == "views" and bundle.manifest.completed_from
    stored = load_file(bundle.folder / (VIEWS_REFERENCE if is_added else REFERENCE))
    inputs, outputs = (
        {key.removeprefix(prefix): v for key, v in stored.items() if key.startswith(prefix)}
        for prefix in (f"{graph}/in/", f"{graph}/out/")
    )
    return inputs, outputs


def check_against_reference(
    engine: Engine, bundle: Bundle, graph: GraphName, *, may_round: bool = False
) -> None:
    """`may_round` is for an engine that computes in FP16 or TF32 whatever the bundle says."""
    manifest, (inputs, expected) = bundle.manifest, stored_reference(bundle, graph)
    if graph in ("detector", "views"):  # FP16 can overflow only in the largest batches
        size = bundle.max_batch(graph)
        inputs, expected = (
            {name: np.resize(v, (max(size, len(v)), *v.shape[1:])) for name, v in arrays.items()}
            for arrays in (inputs, expected)
        )
    rounds = may_round and manifest.precision == "fp32"
    own = {} if rounds else manifest.tolerances.get(graph, {})
    _, most = TOLERANCE_RANGES["fp16" if rounds else manifest.precision]
    try:
        got = engine.run(inputs)
    except GroundingError:
        raise
    except Exception as error:  # each runtime has classes of its own
        raise GroundingError(f"its {graph} graph does not run ({error})") from error
    for name, distance in relative_errors(got, expected).items():
        if distance > own.get(name, most):
            raise GroundingError(
                f"its {graph} graph differs from the bundle's reference outputs by {distance:.3g} "
                f"in {name}, where {own.get(name, most):.3g} is allowed"
            )


def _is_sound(got: np.ndarray | None, expected: np.ndarray) -> bool:
    return got is not None and got.shape == expected.shape and bool(np.isfinite(got).all())
