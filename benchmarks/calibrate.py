"""Fits the weights of the score, and reports them cross-validated by video.

    python -m benchmarks.calibrate SET --index FOLDER [--write]

SET has `videos/`, `queries.jsonl`, and `answers.jsonl` with archive answers (docs/training.md).
Videos that the index lacks are added to it. `--write` replaces the shipped weights.

The fit is a logistic regression on each pair's best training-free tube. Every group of sentences
counts the same, and so do its `yes` and `no` pairs, but for the cost of a false alarm. That cost
is what sets the threshold.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from grounding.bundles.texts import load_text_encoders
from grounding.choices import TRAINING_FREE, EngineName, Preset
from grounding.cli.displays import job_display, print_table, step_display
from grounding.geometry import Floats, sigmoid
from grounding.index.store import IndexEntry
from grounding.jobs.indexing import JobIndexer
from grounding.query.models import choose_model
from grounding.query.queries import read_queries
from grounding.regions import Regions
from grounding.stgrn.evidence import training_free
from grounding.stgrn.evidence.calibration import CALIBRATION_FILE, TERMS
from grounding.stgrn.evidence.encoding import EncodedSentence, encode_sentences
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.matching import compute_evidence
from grounding.stgrn.graph.linking import link
from grounding.stgrn.tubes.selection import Selector
from grounding.training.evaluation.archive import (
    ArchiveAnswer,
    archive_figures,
    read_archive_answers,
)
from grounding.training.evaluation.overlaps import PredictedTube
from grounding.video.finding import find_videos

FALSE_ALARM_COST = 2.0  # against a miss
_RIDGE = 1e-3
_FOLDS = 5


@dataclass(frozen=True, slots=True)
class Pair:
    """A sentence's best tube in a video. Its score is sigmoid(terms · weights + fixed) * logic."""

    answer: ArchiveAnswer
    video: str
    terms: Floats
    fixed: float
    logic: float
    tube: PredictedTube


def pairs_of(
    video: str,
    entry: IndexEntry,
    answers: Sequence[ArchiveAnswer],
    sentences: dict[str, EncodedSentence],
) -> Iterator[Pair]:
    """The whole video is one window, so it should be a short one."""
    graph = link(Regions.join(list(entry.chunks())))
    selector, scale = Selector(graph), [entry.facts.width, entry.facts.height] * 2
    matcher = Matcher(graph, list(sentences.values()))
    for answer in (answer for answer in answers if video in answer.videos):
        evidence = compute_evidence(matcher, sentences[answer.id])
        scores = training_free.score(graph, evidence)
        pick, (tube,) = next(selector.picks(scores)), selector.tubes(scores, most=1)
        terms, fixed, logic = (
            values[pick.frames, pick.regions].mean(0)
            for values in (evidence.terms, scores.presence - evidence.presence, evidence.logic)
        )
        boxes = np.column_stack([tube.times_s, tube.boxes_xyxy * scale])
        yield Pair(
            answer,
            video,
            terms,
            fixed,
            logic,
            PredictedTube(0, False, (tube.start_s, tube.end_s), boxes),
        )


def fit(pairs: Sequence[Pair]) -> Floats:
    """A pair that a denial or a count decides is left out."""
    judged = [p for p in pairs if p.video in p.answer.yes + p.answer.no and p.logic == 1]
    kinds = [(pair.answer.group, pair.video in pair.answer.yes) for pair in judged]
    counts, truth = Counter(kinds), np.array([is_there for _, is_there in kinds])
    costs = np.where(truth, 1, FALSE_ALARM_COST) / [counts[kind] * len(counts) for kind in kinds]
    terms, fixed = (
        np.stack([p.terms for p in judged]).astype(float),
        np.array([p.fixed for p in judged]),
    )

    # Where a video should outscore its rivals, each such pair of videos is a case too.
    best = {p.answer.id: p for p in pairs if p.answer.rivals and p.video == p.answer.yes[0]}
    duels = [
        (best[p.answer.id], p) for p in pairs if p.video in p.answer.rivals and p.answer.id in best
    ]
    if duels:
        terms = np.vstack([terms, [a.terms - b.terms for a, b in duels]])
        fixed = np.append(fixed, [a.fixed - b.fixed for a, b in duels])
        truth = np.append(truth, np.ones(len(duels), bool))
        costs = np.append(costs, np.full(len(duels), 1 / (len(best) * len(counts))))

    def loss(weights: Floats) -> float:
        errors = np.logaddexp(0, np.where(truth, -1, 1) * (terms @ weights + fixed))
        return float(costs @ errors + _RIDGE * weights[1:] @ weights[1:])

    # More evidence never lowers a score. The two constant terms may have either sign.
    bounds = [(None if name in ("bias", "action") else 0, None) for name in TERMS]
    return minimize(loss, np.zeros(len(TERMS)), bounds=bounds).x


def cross_validate(
    pairs: Sequence[Pair], answers: Sequence[ArchiveAnswer]
) -> dict[str, tuple[float, int]]:
    videos, tubes = sorted({pair.video for pair in pairs}), {}
    for held_out in (set(videos[fold::_FOLDS]) for fold in range(_FOLDS)):
        weights = fit([pair for pair in pairs if pair.video not in held_out])
        for pair in (pair for pair in pairs if pair.video in held_out):
            score = float(sigmoid(pair.terms @ weights + pair.fixed) * pair.logic)
            tubes[pair.answer.id, pair.video] = replace(pair.tube, score=score, found=score >= 0.5)
    return archive_figures(answers, lambda *key: tubes.get(key))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="SET")
    parser.add_argument("--index", required=True)
    parser.add_argument("--write", action="store_true")
    given = parser.parse_args()
    model = choose_model(TRAINING_FREE, EngineName.AUTO, step_display)
    videos = find_videos([str(given.folder / "videos")]).videos
    entries = JobIndexer(model, job_display)(
        [v.location for v in videos], given.index, Preset.BALANCED, None
    )
    queries = read_queries([], str(given.folder / "queries.jsonl"))
    encoded = encode_sentences([q.reading for q in queries], load_text_encoders(model.bundle))
    sentences = {query.id: sentence for query, sentence in zip(queries, encoded, strict=True)}
    answers, pairs = read_archive_answers(str(given.folder / "answers.jsonl")), []
    for video in videos:
        if isinstance(entry := entries[video.location], str):
            raise SystemExit(f"{video.id}: {entry}")
        pairs += pairs_of(video.id, entry, answers, sentences)

    weights, figures = (
        dict(zip(TERMS, fit(pairs).round(3).tolist(), strict=True)),
        cross_validate(pairs, answers),
    )
    print_table(
        ("term", "weight", "meaning"), [(name, weights[name], TERMS[name]) for name in TERMS]
    )
    print_table(
        ("cross-validated", "value", "n"),
        [(name, f"{mean:.3f}", n) for name, (mean, n) in figures.items()],
    )
    if given.write:
        record = {
            "weights": weights,
            "command": "python -m benchmarks.calibrate SET --index FOLDER --write",
            "fitted_on": {"videos": len(videos), "sentences": len(answers), "preset": "balanced"},
            "false_alarm_cost": FALSE_ALARM_COST,
            "cross_validated_by_video": {
                name: round(mean, 3) for name, (mean, _) in figures.items()
            },
        }
        CALIBRATION_FILE.write_text(json.dumps(record, indent=2) + "\n")


if __name__ == "__main__":
    main()
