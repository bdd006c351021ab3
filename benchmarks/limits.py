"""How memory and time grow with a video's length and with the number of videos.

    python -m benchmarks.limits length|count

These are whole jobs through Ray, with the shipped STGRN. Both image models have seeded weights
and one narrow layer. So hours of video take minutes, and the models' fixed memory hides no growth.
"""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import numpy as np
import psutil

from benchmarks.materials import write_light_bundle
from grounding.video.samples import sample_clip


def _write_video(path: Path, frames: int) -> Path:
    """The sample clip at 5 frames a second, over and over."""
    with av.open(sample_clip("bikes.mp4")) as source:
        pictures = [
            f.to_ndarray(width=320, height=136, format="rgb24") for f in source.decode(video=0)
        ][::5]
    with av.open(path, "w") as file:
        stream = file.add_stream(
            "libx264", 5, options={"preset": "ultrafast"}, width=320, height=136
        )
        for number in range(frames):
            file.mux(
                stream.encode(
                    av.VideoFrame.from_ndarray(np.array(pictures[number % len(pictures)]), "rgb24")
                )
            )
        file.mux(stream.encode())
    return path


def _measure(name: str, source: Path, scratch: Path) -> None:
    flags = [
        "-q",
        "a man in a suit",
        "--preset",
        "fast" if source.is_dir() else "balanced",
        "--model",
        str(scratch / "bundle"),
    ]
    command = [sys.executable, "-m", "grounding", "run", str(source), "-o", f"{source}.out", *flags]
    started, driver_bytes, all_bytes, driver_s = time.perf_counter(), 0, 0, 0.0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as job:
        driver = psutil.Process(job.pid)
        while job.poll() is None:
            with contextlib.suppress(psutil.Error):
                driver_s = max(driver_s, sum(driver.cpu_times()[:2]))
                shares = [
                    p.memory_full_info().pss for p in (driver, *driver.children(recursive=True))
                ]
                driver_bytes, all_bytes = max(driver_bytes, shares[0]), max(all_bytes, sum(shares))
            time.sleep(1)
    print(
        f"{name:14} exit {job.returncode}  {time.perf_counter() - started:4.0f} s  peak "
        f"{all_bytes / 1e6:5.0f} MB  "
        f"driver: {driver_s:4.0f} s of CPU, peak {driver_bytes / 1e6:4.0f} MB",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["length", "count"])
    what = parser.parse_args().what
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        write_light_bundle(scratch / "bundle")
        for minutes in (6, 60) if what == "length" else ():
            _measure(
                f"{minutes} minutes",
                _write_video(scratch / f"{minutes}.mp4", minutes * 300),
                scratch,
            )
        for count in (2_000, 20_000) if what == "count" else ():
            (folder := scratch / str(count)).mkdir()
            tiny = _write_video(folder / "0.mp4", 2)
            for number in range(1, count):
                os.link(tiny, folder / f"{number}.mp4")
            _measure(f"{count} videos", folder, scratch)


if __name__ == "__main__":
    main()
