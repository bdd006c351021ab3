"""The detector's frames a second on a GPU, by engine, precision and batch size.

    python -m benchmarks.engines [--side 768] [--batches 1 8 32]

It uses seeded weights at the real shapes, so it needs no Ray, video or download. Copies to and
from the device are timed. Engines that are not installed are left out.
"""

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch

from grounding.bundles.precision import in_half
from grounding.engines.base import Engine
from grounding.engines.pytorch import Torch
from grounding.extractors.owlvit.network import seeded_detector
from grounding.extractors.owlvit.towers import IMAGE_SHAPE
from grounding.video.values import PATCH_PX


def _seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(4):  # the first warms up
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return float(np.median(times[1:]))


def _matrix_rate(device: str, half: bool) -> float:
    side = 8192 if device == "cuda" else 1024
    matrix = torch.randn(side, side, device=device, dtype=torch.half if half else torch.float)
    return 2 * side**3 / _seconds(lambda: (matrix @ matrix)[0, 0].item())


def _engines(
    module: torch.nn.Module, device: str, most: int, folder: Path
) -> Iterator[tuple[str, Engine]]:
    if device == "cuda" and find_spec("onnx") and find_spec("onnxruntime"):
        from grounding.bundles.shapes import axes_of, seeded_inputs, shape_ranges
        from grounding.engines.onnx_runtime import OnnxCuda
        from grounding.engines.tensorrt.caching import Libraries, open_engine
        from grounding.io.files import sha256_of
        from grounding.stgrn.config import ModelConfig
        from grounding.training.export.graphs import write_graph

        axes, file = axes_of("detector", ModelConfig(), 20), folder / "detector.onnx"
        write_graph(module, axes, seeded_inputs(shape_ranges(axes, 1), "smallest"), file)
        yield "onnx-cuda", OnnxCuda(file)
        if find_spec("tensorrt"):
            yield (
                "tensorrt",
                open_engine(
                    Libraries.load(),
                    file,
                    sha256_of(file),
                    shape_ranges(axes, most),
                    lambda _: None,
                ),
            )
    yield "torch", Torch(module, device=device)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=768)
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 8, 32])
    arguments = parser.parse_args()
    side, most = arguments.side, max(arguments.batches)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(torch.cuda.get_device_name() if device == "cuda" else "No GPU: FP32 on the CPU")
    frames = np.random.default_rng(0).integers(0, 256, (most, side, side, 3), np.uint8)
    inputs = {"frames": frames, "sizes_px": np.full((most, 2), side, np.float32)}
    expected = Torch(seeded_detector()).run({name: values[:1] for name, values in inputs.items()})
    tokens, width = (side // PATCH_PX) ** 2 + 1, IMAGE_SHAPE.width
    operations = IMAGE_SHAPE.layers * tokens * width * (24 * width + 4 * tokens)
    for half in (False, True) if device == "cuda" else (False,):
        rate, module = _matrix_rate(device, half), seeded_detector()
        with tempfile.TemporaryDirectory() as folder:
            for name, engine in _engines(
                in_half(module) if half else module, device, most, Path(folder)
            ):
                for batch in arguments.batches:
                    run = partial(
                        engine.run, {key: values[:batch] for key, values in inputs.items()}
                    )
                    error = np.abs(run()["candidate_boxes"][:1] - expected["candidate_boxes"]).max()
                    fps = batch / _seconds(run)
                    print(
                        f"{name:10} {'fp16' if half else 'fp32'} batch {batch:3} {fps:8.1f} "
                        "frames/s  "
                        f"box error {error:.1e}  {fps * operations / rate:4.0%} of the matrix rate"
                    )


if __name__ == "__main__":
    main()
