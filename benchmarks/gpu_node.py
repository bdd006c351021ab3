"""What one GPU node gets through in steady state, beside the plain script. It makes its footage.

    python -m benchmarks.gpu_node [--files 120] [--seconds 60]

The targets are for an H100 or H200 with 16 cores and NVDEC. With no GPU it runs on the CPU, for
which a few seconds of footage are plenty.
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.jobs import SENTENCES, detected_frames, job, steady_rate, watch
from benchmarks.materials import repeat_as_files, repeat_in_one_file, write_footage
from benchmarks.timing import python
from grounding.bundles.loading import load_models
from grounding.choices import Decoder, EngineName
from grounding.cli.displays import print_table, step_display
from grounding.engines.devices import cuda_problem
from grounding.extractors.tiles import REGION_OUTPUTS
from grounding.query.models import choose_model


def _rate(source: Path, video_s: float, sentences: Sequence[str]) -> float:
    """Seconds of video a second."""
    output = source.with_name(f"{source.stem}-{len(sentences)}-out")
    decoder = Decoder.AUTO if cuda_problem() else Decoder.NVDEC
    _, seen = watch(job(source, sentences, "--decoder", decoder), output)
    record = json.loads((output / "job.json").read_text())
    print(f"{source.name}: on {record['engine']}, decoded by {' and '.join(record['decoders'])}")
    return steady_rate(seen) * video_s / detected_frames(output)


def _detector_rate() -> float:
    bundle = choose_model(None, EngineName.AUTO, step_display).bundle
    engine, batch = load_models(bundle, EngineName.AUTO).detector, bundle.max_batch("detector")
    frames = np.random.default_rng(0).integers(0, 256, (batch, 384, 640, 3), np.uint8)
    inputs = {"frames": frames, "sizes_px": np.tile(np.float32([640, 360]), (batch, 1))}
    times_s = []
    for _ in range(8):
        started = time.perf_counter()
        engine.run(inputs, REGION_OUTPUTS)
        times_s.append(time.perf_counter() - started)
    return batch / float(np.median(times_s))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=120)
    parser.add_argument("--seconds", type=int, default=60, help="of each file")
    given = parser.parse_args()
    video_s, one = given.files * given.seconds, SENTENCES[:1]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        large, small = (write_footage(scratch / f"{h}.mp4", h, given.seconds) for h in (1080, 360))
        files = repeat_as_files(large, scratch / "1080p", given.files)
        smaller = repeat_as_files(small, scratch / "360p", given.files)
        many = _rate(files, video_s, one)
        long = _rate(repeat_in_one_file(large, scratch / "long.mp4", given.files), video_s, one)
        share = _rate(smaller, video_s, SENTENCES) / _rate(smaller, video_s, one)
        peer = float(subprocess.check_output(python("benchmarks.gpu_peer", files, *one)))
    rows = [
        ("Video seconds a second", f"{many:.1f}", 150),
        ("The same by the plain script", f"{peer:.1f}", ""),
        ("One long video", f"{long:.1f}", 120),
        ("100 sentences against one, on 360p", f"{share:.0%}", "50%"),
        (
            "Detector frames a second at 384 x 640, copies included",
            f"{_detector_rate():,.0f}",
            "3,000",
        ),
    ]
    print_table(("1080p H.264 at 30 fps", "measured", "target"), rows)


if __name__ == "__main__":
    main()
