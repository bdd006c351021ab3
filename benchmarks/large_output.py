"""The peak memory of the commands that read an output, at 20 rows for each of many videos.

    python -m benchmarks.large_output [--videos 1000000]

The rows are made up. Their `video` column alone holds over 2 GiB of text at the default size.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa

from grounding.io.storage import Location
from grounding.results.folder import OutputFolder, new_part_name
from grounding.results.rewriting import parquet_bytes
from grounding.results.schema import BOX, TUBES, VIDEOS
from grounding.results.writer import OutputWriter

_SENTENCES = [f"a person in a yellow coat who carries parcel {n} to a van" for n in range(20)]
_FOLDER = "/archive/" + "cameras-of-the-northern-depot/" * 3
_BOXES = 5  # in each row
# The kernel would count the parent's memory in a child's peak, so a small process starts it.
_MEASURE = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, "
    "stdout=subprocess.DEVNULL); print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write_large_output(folder: Path, videos: int, *, videos_a_part: int = 500) -> None:
    writer = OutputWriter(OutputFolder(Location.parse(folder)), lambda: None, "model")
    writer.start({"format_version": 1})
    rng = np.random.default_rng(0)
    for first in range(0, videos, videos_a_part):
        names = [f"gate/{n:08}.mp4" for n in range(first, min(first + videos_a_part, videos))]
        facts = {"status": "ok", "duration_s": 60.0, "width": 640, "height": 360, "notes": []}
        rows = [
            {"video_id": n, "video": _FOLDER + n, "content_hash": rng.bytes(32).hex()} | facts
            for n in names
        ]
        table, part = pa.Table.from_pylist(rows, VIDEOS), new_part_name()
        tubes = (_tubes(table.slice(n, 500), rng) for n in range(0, len(table), 500))
        writer.write_file(f"tubes/{part}", parquet_bytes(TUBES, tubes))
        writer.write_file(f"videos/{part}", parquet_bytes(VIDEOS, [table]))


def peak_megabytes(arguments: list[str], module: str = "grounding") -> tuple[float, float]:
    """And the seconds that the command took."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", module, *arguments]
    started = time.perf_counter()
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    unit = 1 if os.uname().sysname == "Darwin" else 1024
    return int(printed) * unit / 1e6, time.perf_counter() - started


def _tubes(videos: pa.Table, rng: np.random.Generator) -> pa.Table:
    count = len(videos) * len(_SENTENCES)
    of_video, of_query = np.divmod(np.arange(count), len(_SENTENCES))
    scores, steps = rng.beta(1, 5, count), np.tile(np.arange(_BOXES), count)
    corners = [np.float32(rng.integers(0, 100, len(steps)) + at) for at in (0, 0, 200, 200)]
    boxes = pa.StructArray.from_arrays(
        [steps / 5, steps * 5, *corners, np.float32(scores).repeat(_BOXES)], fields=list(BOX)
    )
    offsets = np.arange(count + 1, dtype=np.int32) * _BOXES
    columns = [
        videos["video_id"].take(of_video),
        videos["video"].take(of_video),
        pa.array(map(str, range(len(_SENTENCES)))).take(of_query),
        pa.array(_SENTENCES).take(of_query),
        np.ones(count, np.int32),
        scores,
        scores >= 0.5,
        np.zeros(count),
        np.ones(count),
        pa.ListArray.from_arrays(offsets, boxes, TUBES.field("boxes").type),
        videos["content_hash"].take(of_video),
        pa.array([[]] * count, TUBES.field("parts").type),
    ]
    columns += [pa.nulls(count, field.type) for field in list(TUBES)[len(columns) :]]
    return pa.table(columns, schema=TUBES)


def _end_job(output: str) -> None:
    """What `grounding run` does after its last video."""
    from grounding.jobs.highlights import highlights
    from grounding.results.tally import tally_videos

    folder = OutputFolder.of_job(output)
    OutputWriter(folder, lambda: None, "model").parts.merge_small_parts(lambda: False)
    queries = [SimpleNamespace(sentence=sentence) for sentence in _SENTENCES]
    planner: Any = SimpleNamespace(folder=folder, queries=queries, videos=[])
    assert len(highlights(planner).hits) == len(_SENTENCES)
    tally_videos(folder, failures=8)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--videos", type=int, default=1_000_000)
    parser.add_argument("--end-job", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.end_job:
        _end_job(given.end_job)
        return
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        write_large_output(out, given.videos)
        for name, arguments in {
            "results --limit 5": ["results", out, "--limit", 5],
            "the end of a job": ["--end-job", out],
            "results, once merged": ["results", out],
            "results, every hit as CSV": ["results", out, "-o", Path(scratch, "hits.csv")],
            "report": ["report", out],
            "status": ["status", out],
        }.items():
            module = "benchmarks.large_output" if "--end-job" in arguments else "grounding"
            megabytes, seconds = peak_megabytes(list(map(str, arguments)), module)
            parts = len(list((out / "tubes").iterdir()))
            print(f"{name:26} {megabytes:4.0f} MB {seconds:4.0f} s {parts:6,} parts", flush=True)


if __name__ == "__main__":
    main()
