"""Whole commands timed on a folder of real footage, and set against each other.

    python -m benchmarks.speed MEASURE... --footage FOLDER [--queries FILE.jsonl] [-o FOLDER]

Each figure is the median of --rounds runs. Times and outputs stay in the output folder, so the
benchmark resumes, and each preset's answers can be scored. `presets` and the peers need --queries.
"""

import argparse
import re
import shutil
import subprocess
import time
from collections.abc import Callable
from datetime import datetime
from itertools import product
from pathlib import Path

import av

from benchmarks.jobs import SENTENCES, job, read_metrics, steady_rate, watch
from benchmarks.timing import Timings, python
from grounding.bundles.loading import load_models
from grounding.choices import EngineName, Preset
from grounding.cli.displays import step_display
from grounding.extractors.extraction import extract_in_process
from grounding.query.models import choose_model
from grounding.video.presets import SAMPLINGS
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler

_ARCHIVE_S = 600


def _remux(source: Path, target: Path, *, packets: int | None = None) -> None:
    """The same pictures in a file that the index takes for another, by its title."""
    with av.open(source) as given, av.open(target, "w") as made:
        made.metadata["title"] = target.name
        stream = made.add_stream_from_template(given.streams.video[0])
        for packet in [packet for packet in given.demux(video=0) if packet.size][:packets]:
            packet.stream = stream
            made.mux(packet)


class Speed:
    def __init__(self, footage: Path, queries: Path | None, timings: Timings) -> None:
        self._footage, self._queries, self._timings = footage, queries, timings
        self._videos, self._video_s = sorted(footage.iterdir()), 0.0
        for video in self._videos:
            with av.open(video) as file:
                self._video_s += file.duration / av.time_base

    def peer(self) -> None:
        command = python("benchmarks.peer", self._footage, "--queries", self._queries)
        self._report_rate("peer", self._timings.command_s("peer", command))

    def frame_peer(self) -> None:
        command = python("benchmarks.frame_peer", self._footage, "--queries", self._queries)
        self._report_rate("frame_peer", self._timings.command_s("frame_peer", command))

    def presets(self) -> None:
        for preset in Preset:
            command = job(self._footage, (), "--queries", self._queries, "--preset", preset)
            self._report_rate(preset, self._timings.command_s(preset, command))
            figures = read_metrics((self._timings.output(preset) / "metrics.prom").read_text())
            stages = {k.split()[1]: v for k, v in figures.items() if "stage_seconds_sum" in k}
            print(
                f"  {figures['detected_frames_total']:.0f} frames detected; seconds in each stage: "
                + ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stages.items())
            )

    def pipeline(self) -> None:
        """A job's steady state against the bare engines, on the same frames."""
        bundle = choose_model(None, EngineName.AUTO, step_display).bundle

        def bare() -> float:
            models, seconds, frames = load_models(bundle, EngineName.AUTO), 0.0, 0
            sampling = SAMPLINGS[Preset.BALANCED]
            for video in self._videos:
                with video.open("rb") as file, VideoReader(file) as reader:
                    for chunk in Sampler(reader, sampling):
                        started = time.perf_counter()
                        list(extract_in_process([chunk], sampling, models.detector, models.viewer))
                        seconds += time.perf_counter() - started
                        frames += len(chunk.pixels)
            return frames / seconds

        (_, whole), (alone,) = self._one_sentence(), self._timings.medians("bare", lambda: [bare()])
        print(f"pipeline {whole:.2f} frames a second, engine {alone:.2f}: {whole / alone:.0%}")

    def sentences(self) -> None:
        one_s, _ = self._one_sentence()
        many_s = self._timings.command_s("100-sentences", job(self._footage, SENTENCES))
        print(f"100 sentences {many_s:.0f} s, one {one_s:.0f} s: {many_s / one_s:.2f} times")

    def index(self) -> None:
        archive, index = self._timings.output("archive"), self._timings.output("index")
        archive.mkdir(exist_ok=True)
        copies = int(_ARCHIVE_S // self._video_s) + 1
        for copy, video in product(range(copies), self._videos):
            _remux(video, archive / f"{copy}-{video.name}")
        first, again = (job(archive, SENTENCES[n::21], "--index", index) for n in (0, 1))
        first_s = self._timings.command_s("indexing", first, fresh=[index])
        again_s = self._timings.command_s("indexed", again)
        print(
            f"{copies * self._video_s:.0f} s of video: first {first_s:.0f} s, then "
            f"{again_s:.1f} s: {first_s / again_s:.1f} times as fast"
        )

    def start(self) -> None:
        """Frames are detected a chunk at a time, so the videos are cut to one frame each."""
        clips = self._timings.output("clips")
        clips.mkdir(exist_ok=True)
        for video in self._videos:
            _remux(video, clips / video.name, packets=1)
        output = self._timings.output("start")

        def measure() -> list[float]:
            shutil.rmtree(output, ignore_errors=True)
            command, started = job(clips, SENTENCES[:1], "-o", output, "--verbose"), time.time()
            logged = subprocess.run(command, check=True, capture_output=True, text=True).stderr
            first = min(map(datetime.fromisoformat, re.findall(r"first frames at (\S+)", logged)))
            return [first.timestamp() - started]

        (first_s,) = self._timings.medians("start", measure)
        print(f"the first frame is detected after {first_s:.1f} s")

    def _one_sentence(self) -> list[float]:
        """The command's time, and its frames a second from the first report to the last."""

        def measure() -> list[float]:
            command, output = job(self._footage, SENTENCES[:1]), self._timings.output("1-sentence")
            seconds, seen = watch(command, output)
            return [seconds, steady_rate(seen)]

        return self._timings.medians("1-sentence", measure)

    def _report_rate(self, name: str, seconds: float) -> None:
        print(f"{name}: {seconds:.1f} s, {self._video_s / seconds:.3f} s of video a second")


MEASURES: dict[str, Callable[[Speed], None]] = {
    name: method for name, method in vars(Speed).items() if not name.startswith("_")
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="+", choices=list(MEASURES))
    parser.add_argument("--footage", type=Path, required=True)
    parser.add_argument("--queries", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("-o", "--output", type=Path, default=Path("out/speed"))
    given = parser.parse_args()
    if not given.queries and {"presets", "peer", "frame_peer"} & set(given.measures):
        parser.error("presets and the peers need --queries")
    choose_model(None, EngineName.AUTO, step_display)  # so that no timed run exports it
    for rounds in range(1, given.rounds + 1):  # in turns, since a machine's speed drifts
        print(f"After round {rounds} of {given.rounds}:")
        speed = Speed(given.footage, given.queries, Timings(given.output, rounds))
        for name in given.measures:
            MEASURES[name](speed)


if __name__ == "__main__":
    main()
