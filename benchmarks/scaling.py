"""How a job scales with a video's length and with its sentences, as ratios within one run.

    python -m benchmarks.scaling long kill decode
    python -m benchmarks.scaling sentences model_actor --set FOLDER --index FOLDER

The first three make their own 1080p footage, and use a detector that takes no time. The others use
the real models, on a set that has `videos/` and `queries.jsonl`. `decode` needs a git checkout.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from benchmarks.jobs import SENTENCES, detected_frames, job, watch
from benchmarks.materials import (
    repeat_as_files,
    repeat_in_one_file,
    write_footage,
    write_light_bundle,
)
from benchmarks.timing import Timings, python
from grounding.choices import Preset
from grounding.video.presets import SAMPLINGS
from grounding.video.segments import chunks_in_segment

_MINUTES = 10
_FIRST_RELEASE = "46ba6f1"
_DECODE = (
    "import sys; from benchmarks.decoding import _video_seconds_a_second as rate; "
    "print(rate(open(sys.argv[1], 'rb').read()))"
)


class Scaling:
    def __init__(self, folder: Path, labelled_set: Path, index: Path) -> None:
        self._folder, self._set, self._index = folder, labelled_set, index
        self._timings = Timings(folder, 1)

    def long(self) -> None:
        many = repeat_as_files(self._minute, self._folder / "files", _MINUTES)
        many_s = self._timings.command_s("many", self._light_job(many))
        print(f"one long video runs at {many_s / self._long_s():.0%} of the speed of many files")

    def kill(self) -> None:
        self._long_s()
        whole, output = detected_frames(self._timings.output("long")), self._folder / "killed"
        command = self._light_job(self._long_video)
        _, seen = watch(command, output, kill_at=0.55 * whole)
        subprocess.run([*command, "-o", output], check=True, stdout=subprocess.DEVNULL)
        sampling = SAMPLINGS[Preset.BALANCED]
        a_segment = whole * chunks_in_segment(60, sampling) * sampling.chunk_s / (60 * _MINUTES)
        twice = max(seen) + detected_frames(output) - whole
        print(f"a kill cost {twice:.0f} of {whole:.0f} frames: {twice / a_segment:.1f} segments")

    def decode(self) -> None:
        here, release = Path(__file__).parents[1], self._folder / "release"
        release.mkdir()
        files = subprocess.check_output(["git", "archive", _FIRST_RELEASE], cwd=here)
        subprocess.run(["tar", "-x"], input=files, cwd=release, check=True)
        command = [sys.executable, "-c", _DECODE, self._minute]
        rounds = [
            [float(subprocess.check_output(command, cwd=t)) for t in (release, here)]
            for _ in range(3)
        ]
        before, now = map(statistics.median, zip(*rounds, strict=True))
        print(
            f"decode: {now:.2f} s of video a core second, against {before:.2f}: {now / before:.2f}x"
        )

    def sentences(self) -> None:
        queries, index = self._set / "queries.jsonl", ("--index", self._index)
        every = job(self._set / "videos", (), "--queries", queries, *index)
        one = job(self._set / "videos", SENTENCES[:1], *index)
        self._seconds(one, "indexing")
        new_s = self._timings.command_s("new", every)
        cached_s, one_s = self._seconds(every, "cached"), self._seconds(one, "one")
        print(
            f"one sentence {one_s:.1f} s; all, with their texts cached, {cached_s:.1f} s "
            f"({cached_s / one_s:.1f}x); all, new, {new_s:.1f} s ({new_s / one_s:.1f}x)"
        )

    def model_actor(self) -> None:
        for name, flags in (("looking", ["--limit", 12]), ("indexed", ["--index", self._index])):
            times = self._folder / f"{name}.json"
            arguments = job(self._set / "videos", SENTENCES, *flags)[3:]
            self._seconds(python("benchmarks.timed_model_actor", times, *arguments), name)
            inside_s, outside_s = json.loads(times.read_text())
            print(
                f"the model actor, {name}: {inside_s:.1f} s in engine calls and {outside_s:.1f} s "
                f"outside them ({outside_s / (inside_s + outside_s):.1%})"
            )

    @cached_property
    def _minute(self) -> Path:
        return write_footage(self._folder / "minute.mp4", 1080, 60)

    @cached_property
    def _long_video(self) -> Path:
        return repeat_in_one_file(self._minute, self._folder / "long.mp4", _MINUTES)

    @cached_property
    def _bundle(self) -> Path:
        return write_light_bundle(self._folder / "bundle")

    def _light_job(self, source: Path) -> list[str]:
        return job(source, SENTENCES[:1], "--model", self._bundle)

    def _long_s(self) -> float:
        return self._timings.command_s("long", self._light_job(self._long_video))

    def _seconds(self, command: Sequence[str], name: str) -> float:
        started = time.perf_counter()
        subprocess.run([*command, "-o", self._folder / name], check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=[n for n in vars(Scaling) if n[0] != "_"])
    parser.add_argument("--set", type=Path)
    parser.add_argument("--index", type=Path)
    given = parser.parse_args()
    if {"sentences", "model_actor"} & set(given.measures) and not (given.set and given.index):
        parser.error("sentences and model_actor need --set and --index")
    with tempfile.TemporaryDirectory() as scratch:
        scaling = Scaling(Path(scratch), given.set, given.index)
        for name in given.measures:
            getattr(scaling, name)()


if __name__ == "__main__":
    main()
