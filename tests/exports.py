"""A job's output over videos whose every frame shows its own number."""

import numpy as np

from grounding.cli.exporting import ExportContext, Format, write_hits
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.hits import HitFilter, all_hits
from grounding.results.schema import QueryTubes, finished_rows
from grounding.results.verdicts import HitVerdicts
from grounding.stgrn.tubes.values import Tube
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts
from tests.builders import hash_of, write_output
from tests.footage import write_video

SIZE = (96, 64)
ODD = 'a <b>"cat"</b> & dög --> \x1b\n\nhere'
ODD_LINE = 'a <b>"cat"</b> & dög --> here'
LONG = "a man in a dark suit who walks past the yellow taxi and then crosses the wide street"
# Each frame's time, in 25ths of a second. The second video slows down to 5 frames a second.
STAMPS = {"a.mp4": list(range(50)), "cam 1/b.mp4": [*range(25), *range(25, 250, 5)]}
# The video, the sentence, the score, and the span in seconds.
HITS = [
    ("a.mp4", ODD, 0.9, 0.4, 1.2),
    ("cam 1/b.mp4", "a cat", 0.8, 0.6, 1.6),
    ("a.mp4", "a cat", 0.7, 1.0, 2.0),
    ("cam 1/b.mp4", LONG, 0.6, 9.0, 9.6),
]


def box_at(time_s):
    return [10 + 5 * time_s, 8, 30 + 5 * time_s, 40]


def frame_shown(picture):
    return round((np.asarray(picture).mean() - 20) / 3)


def sampled(video, start_s, end_s):
    """The frames and times at which a hit has boxes."""
    stamps = range(round(start_s * 25), round(end_s * 25), 5)
    return [(STAMPS[video].index(stamp), stamp / 25) for stamp in stamps]


def make_job(folder):
    """The videos go to `folder/videos`, and the output to `folder/out`."""
    rows = []
    for name, stamps in STAMPS.items():
        frames = [np.full((*SIZE[::-1], 3), 20 + 3 * n, np.uint8) for n in range(len(stamps))]
        path = write_video(folder / "videos" / name, frames, stamps=stamps, options={"qp": "0"})
        answers = []
        for number, (video, sentence, score, *span_s) in enumerate(HITS):
            if video == name:
                numbers, times_s = map(np.array, zip(*sampled(name, *span_s), strict=True))
                boxes = np.float32([box_at(time_s) for time_s in times_s]) / np.float32(SIZE * 2)
                scores = np.full(len(boxes), score, np.float32)
                tube = Tube(score, *span_s, times_s, numbers, boxes, scores)
                answers.append(QueryTubes(f"q{number}", sentence, [tube]))
        file = VideoFile(name, Location.parse(path), Location.parse(folder / "videos"), 10, 1)
        facts = VideoFacts((stamps[-1] + 1) / 25, *SIZE, len(stamps), 10, None)
        rows.append(
            finished_rows(file, hash_of(path), facts, answers, threshold=0.5, only_found=False)
        )
    write_output(folder / "out", rows)
    return folder


def export(job, form, output, video=None, sources=()):
    folder = OutputFolder.of_job(str(job / "out"))
    hits = all_hits(folder, HitFilter(video=video), None)
    name = output and (str(output) if output.suffix else f"{output}/")
    write_hits(hits, Format(form), name, ExportContext({}, HitVerdicts(()), folder, sources))
    return output
