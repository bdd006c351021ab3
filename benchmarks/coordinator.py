"""How many chunks a second a job can move when every stage is an instant stand-in.

    python -m benchmarks.coordinator

The driver, the actors, the calls between them, the windows and the writer are real. Frames have
no pixels, and a chunk's regions are as large as the detector's.
"""

import os
import statistics
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import numpy as np

from grounding.cli.displays import step_display
from grounding.jobs.cluster import connect
from grounding.jobs.launch import launch
from grounding.jobs.planning.plan import Planner
from grounding.jobs.progress import Progress
from grounding.jobs.spec import make_spec

_VIDEOS = 60


def _chunks_a_second(folder: Path, output: Path) -> float:
    from benchmarks.instant_stages import CHUNKS, InstantDecoder, InstantStages  # these import Ray
    from grounding.jobs.actors import pools

    done_at: dict[int, float] = {}

    def note(progress: Progress) -> None:
        if done := sum(progress.by_status.values()):
            done_at.setdefault(done, time.perf_counter())

    spec = make_spec(None, sources=str(folder), output=str(output), sentences="a dog")
    stand_ins = dict.fromkeys(pools.ACTORS, InstantStages) | {"decode": InstantDecoder}
    with patch.dict(pools.ACTORS, stand_ins):
        summary = launch(Planner(spec), step_display, lambda: nullcontext(note))
    assert summary.ok == _VIDEOS, summary
    first, last = min(done_at), max(done_at)
    return (last - first) * CHUNKS / (done_at[last] - done_at[first])


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, connect(None):
        (folder := Path(scratch, "videos")).mkdir()
        for number in range(_VIDEOS):
            (folder / f"{number}.mp4").write_bytes(os.urandom(16))
        rates = [_chunks_a_second(folder, Path(scratch, str(n))) for n in range(3)]
    print(f"{statistics.median(rates):.0f} chunks a second; each round: {np.round(rates)}")


if __name__ == "__main__":
    main()
