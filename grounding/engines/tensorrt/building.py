"""An ONNX graph built into a TensorRT plan. Precision is in the graph, so it needs no flags.

TensorRT reports most failures by returning None or False, with the reason only in its logger.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from grounding.engines.base import ShapeRange
from grounding.errors import GroundingError


@cache
def shared_logger(trt: Any) -> Any:
    """It keeps errors in its `messages`. TensorRT uses the first logger of a process for good."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.messages: list[str] = []

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.messages = [*self.messages[-2:], message]

    return Logger()


def failure(doing: str, logger: Any) -> GroundingError:
    reasons, logger.messages = " | ".join(logger.messages), []
    return GroundingError(f"TensorRT could not {doing}: {reasons or 'it gave no reason'}")


def build_plan(
    trt: Any, logger: Any, graph: Path, shapes: Mapping[str, ShapeRange], timings: bytes
) -> tuple[bytes, bytes]:
    """The plan, and the timing cache with what this build measured."""
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse_from_file(str(graph)):
        logger.messages = [str(parser.get_error(index)) for index in range(parser.num_errors)]
        raise failure(f"read {graph.name}", logger)

    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for name in (network.get_input(index).name for index in range(network.num_inputs)):
        sizes = shapes[name].smallest, shapes[name].usual, shapes[name].largest
        if not all(low <= usual <= high for low, usual, high in zip(*sizes, strict=True)):
            raise GroundingError(f"the shapes of {name} in the manifest are out of order: {sizes}")
        profile.set_shape(name, *sizes)
    if config.add_optimization_profile(profile) < 0:
        raise failure(f"use the shapes of {graph.name}", logger)
    config.clear_flag(trt.BuilderFlag.TF32)  # with its 10-bit fractions, FP32 would miss parity

    timed = config.create_timing_cache(timings)
    if timed is None or not config.set_timing_cache(timed, False):  # damaged, or of another GPU
        timed = config.create_timing_cache(b"")
        config.set_timing_cache(timed, False)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise failure(f"build {graph.name}", logger)
    return bytes(plan), bytes(timed.serialize() or b"")
