"""What a second of video costs the detector, against five frames of transformers at 768x768.

    python -m benchmarks.detector_cost [BUNDLE...]

Both run on every core, in turns, on real frames. The default preset may cost a quarter at most.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from PIL import Image
from transformers import OwlViTForObjectDetection

from grounding.bundles.loading import load_models
from grounding.choices import EngineName
from grounding.cli.displays import step_display
from grounding.extractors.detection import detect
from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.query.models import choose_model
from grounding.video.presets import SAMPLINGS
from grounding.video.reader import VideoReader
from grounding.video.samples import sample_clip
from grounding.video.sampling import Sampler
from grounding.video.values import SAMPLE_FPS, FrameChunk, Sampling

_ROUNDS = 3


def _chunk(sampling: Sampling) -> FrameChunk:
    with sample_clip("bigbuckbunny.mp4").open("rb") as file, VideoReader(file) as reader:
        return next(iter(Sampler(reader, Sampling(sampling.patches, stride=5))))


def _transformers() -> Callable[[], object]:
    """Five frames through the image side alone."""
    model = OwlViTForObjectDetection.from_pretrained(fetch(DETECTOR, "config.json").parent)
    frames = [
        np.asarray(Image.fromarray(f).resize((768, 768)))
        for f in _chunk(Sampling(240, 1)).pixels[:SAMPLE_FPS]
    ]
    pixels = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2) / 128 - 1

    @torch.inference_mode()
    def run() -> object:
        grid = model.image_embedder(pixels)[0]
        return model.box_predictor(grid.flatten(1, 2), grid)

    return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundles", nargs="*", default=[None])
    work = {
        "transformers": (_transformers(), 1.0)
    }  # each with the video seconds that it stands for
    for number, name in enumerate(parser.parse_args().bundles):
        bundle = choose_model(name, EngineName.ONNX_CPU, step_display).bundle
        detector = load_models(bundle, EngineName.ONNX_CPU, training_free=True).detector
        for preset, sampling in SAMPLINGS.items():
            if number == 0 or preset == "balanced":
                chunk = _chunk(sampling)
                video_s = len(chunk.pixels) * sampling.stride / SAMPLE_FPS
                work[f"{bundle.manifest.precision} {preset}"] = (
                    partial(detect, detector, chunk),
                    video_s,
                )
    costs: dict[str, list[float]] = {name: [] for name in work}
    for _ in range(_ROUNDS):
        for name, (run, video_s) in work.items():
            started = time.perf_counter()
            run()
            costs[name].append((time.perf_counter() - started) / video_s)
    medians = {name: statistics.median(values) for name, values in costs.items()}
    for name, cost in medians.items():
        print(
            f"{name:24}{cost:6.2f} s for a second of video  {cost / medians['transformers']:6.1%}"
        )


if __name__ == "__main__":
    main()
