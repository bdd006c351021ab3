"""Running `grounding run`, and reading its metrics while it runs."""

import math
import shutil
import socket
import subprocess
import time
import urllib.request
from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.timing import python

_WHO = ("a man in a red shirt", "a woman", "a child in blue", "who", "a person with a hat")
_DOES = (
    "holds a cup,rides a bicycle,walks to the left,kicks a ball,sits on a chair,opens a door,"
    "carries a bag,pats a dog,watches a screen,pushes a cart,plays a guitar,throws a toy,"
    "stands next to a car,feeds a horse,leans on a table,lifts a box,chases a cat,"
    "drinks from a bottle,gets off a scooter,hugs a baby"
)
SENTENCES = [f"{who} {does}" for does, who in product(_DOES.split(","), _WHO)]


def job(source: Path, sentences: Sequence[str], *flags: object) -> list[str]:
    return python("grounding", "run", source, *(f"--query={s}" for s in sentences), *flags)


def read_metrics(text: str) -> dict[str, float]:
    return {
        " ".join([sample.name.removeprefix("grounding_"), *sample.labels.values()]): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def detected_frames(output: Path) -> float:
    return read_metrics((output / "metrics.prom").read_text())["detected_frames_total"]


def watch(
    command: Sequence[str], output: Path, kill_at: float = math.inf
) -> tuple[float, dict[int, float]]:
    """The command's time, and when its metrics first showed each count of detected frames.

    It is killed once that count reaches `kill_at`.
    """
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    shutil.rmtree(output, ignore_errors=True)
    command = [*command, "-o", str(output), f"--metrics-port={port}"]
    started, seen = time.perf_counter(), dict[int, float]()
    address = f"http://127.0.0.1:{port}/?name[]=grounding_detected_frames_total"
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(OSError), urllib.request.urlopen(address) as page:
                if count := read_metrics(page.read().decode())["detected_frames_total"]:
                    seen.setdefault(int(count), time.perf_counter() - started)
                if count >= kill_at:
                    process.kill()
            time.sleep(0.25)
    if process.returncode and kill_at == math.inf:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - started, seen


def steady_rate(seen: dict[int, float]) -> float:
    """Detected frames a second, from the first report to the last."""
    if len(seen) < 2:
        raise SystemExit("the footage is too short to have a steady state")
    first, last = min(seen), max(seen)
    return (last - first) / (seen[last] - seen[first])
