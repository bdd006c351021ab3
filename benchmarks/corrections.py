"""What verdicts on some videos do for a sentence on the others.

    python -m benchmarks.corrections SET --index FOLDER [--model M] [--only SENTENCE] [--splits N]

SET has `queries.jsonl` and `answers.jsonl` with archive answers (docs/training.md), and the index
holds its videos. Each split gives verdicts on up to half of a sentence's `yes` and `no` videos, and
measures found less false alarms on the other half, by `Archive.search`.

A few verdicts go to the best-scoring videos, as a reviewer's would. With boxes, a verdict is on the
model's best hit, as the review page saves it. Without, it is on the whole video.
"""

import argparse
import json
import logging
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from grounding import Archive
from grounding.cli.displays import print_table
from grounding.query.queries import read_queries

COUNTS = (1, 3, 5, 20)
_ALL = 10_000  # as a limit, so that every video is searched
Row = dict[str, Any]


def label(hit: Row, is_right: bool, with_boxes: bool) -> Row:
    line = {"video": hit["video"], "sentence": hit["sentence"]}
    if not with_boxes:
        return line | {"span_s": [0, 1e6] if is_right else None}
    span_s = [hit["start_s"], hit["end_s"]]
    boxes = [[box[key] for key in ("time_s", "x1", "y1", "x2", "y2")] for box in hit["boxes"]]
    place = {"start_s": span_s[0], "end_s": span_s[1], "boxes": boxes}
    return line | place | {"span_s": span_s if is_right else None}


def trials(
    archive: Archive, sentence: str, answer: Row, splits: int, file: Path
) -> Iterator[tuple[str, bool, float, float]]:
    """The verdicts' name, whether they have boxes, the figure, and the search's seconds."""
    yes, no = answer["yes"], answer["no"]
    rows = archive.search(sentence, videos=yes + no, limit=_ALL, top_k=1, threshold=0).to_pylist()
    best = {Path(row["video"]).name: row for row in rows}

    def figure(found: set[str], held_out: list[str]) -> float:
        hit, alarm = (np.mean([v in found for v in held_out if v in kind]) for kind in (yes, no))
        return float(hit - alarm)

    for seed in range(splits):
        rng = np.random.default_rng(seed)
        half = [str(v) for kind in (yes, no) for v in rng.permutation(kind)[: len(kind) // 2]]
        half.sort(key=lambda video: -best[video]["score"])
        held_out = [video for video in yes + no if video not in half]
        before = figure({video for video in best if best[video]["score"] >= 0.5}, held_out)
        chosen = {str(count): half[:count] for count in COUNTS} | {"half": half}
        chosen["right only"] = [video for video in half if video in yes]
        chosen["wrong only"] = [video for video in half if video in no]
        for with_boxes in (False, True):
            yield "none", with_boxes, before, 0.0
            for name, videos in chosen.items():
                lines = (label(best[video], video in yes, with_boxes) for video in videos)
                file.write_text("".join(json.dumps(line) + "\n" for line in lines))
                started = time.perf_counter()
                hits = archive.search(
                    sentence, videos=held_out, limit=_ALL, top_k=1, corrections=file
                )
                found = {Path(video).name for video in hits["video"].to_pylist()}
                yield name, with_boxes, figure(found, held_out), time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", type=Path)
    parser.add_argument("--index", required=True)
    parser.add_argument("--model")
    parser.add_argument("--only", action="append", help="a sentence or a group; may be repeated")
    parser.add_argument("--splits", type=int, default=10)
    options = parser.parse_args()
    logging.basicConfig()
    sentences = {q.id: q.sentence for q in read_queries([], str(options.set / "queries.jsonl"))}
    archive, wanted = (
        Archive(options.index, model=options.model),
        options.only or ["actions", "things"],
    )
    figures: dict[tuple[str, bool], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    seconds = []
    with tempfile.TemporaryDirectory() as scratch:
        for answer in map(json.loads, (options.set / "answers.jsonl").read_text().splitlines()):
            sentence, group = sentences[answer["id"]], answer["group"]
            can_split = min(len(answer.get(kind, ())) for kind in ("yes", "no")) >= 2
            if not (can_split and {sentence, group} & set(wanted)):
                continue
            file, row = Path(scratch, "labels.jsonl"), sentence if group == "actions" else group
            for name, boxes, value, took_s in trials(
                archive, sentence, answer, options.splits, file
            ):
                figures[row, boxes][name].append(value)
                seconds.append(took_s)
    names = list(next(iter(figures.values())))
    print_table(
        ("sentences", "boxes", *names),
        [
            (row, "yes" if boxes else "no", *(f"{np.mean(values[name]):.2f}" for name in names))
            for (row, boxes), values in figures.items()
        ],
    )
    print(
        f"Learning and searching took {np.median(seconds):.2f} s, and {max(seconds):.2f} at most."
    )


if __name__ == "__main__":
    main()
