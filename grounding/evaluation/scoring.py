"""A job's output against known answers, and the query file that asks for those answers."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow.compute as pc

from grounding.errors import InputError
from grounding.evaluation.archive import archive_figures, read_archive_answers
from grounding.evaluation.figures import GroupFigures, by_group, presence, summarise
from grounding.evaluation.labels import BadRecords, Label, is_json_lines, read_labels
from grounding.evaluation.overlaps import PredictedTube, Protocol
from grounding.evaluation.vidstg import Trajectories, read_vidstg
from grounding.io.ownership import write_own
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder

_TEXT = rb'(null|"([^"\\]|\\.)*")'
_QUERIES_SIGNATURE = (
    rb'\{"id": %s, "sentence": %s, "video": %s, "start_s": [\d.e-]+, "end_s": [\w.-]+\}\n'
) % (_TEXT, _TEXT, _TEXT)
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Evaluation:
    tables: dict[str, list[GroupFigures]]  # by title
    presence: dict[str, float] = field(default_factory=dict)


def load_labels(path: str, trajectories: str | None) -> list[Label]:
    """JSON Lines are the user's own form; anything else is VidSTG's."""
    bad = BadRecords()
    if is_json_lines(path):
        labels = list(read_labels(path, bad))
    else:
        labels = list(read_vidstg(path, Trajectories(trajectories) if trajectories else None, bad))
    bad.report()
    if not labels:
        raise InputError(f"{path} holds no usable answers.")
    return labels


def write_queries(labels: Sequence[Label], path: str, *, true_spans: bool) -> None:
    lines = []
    for label in labels:
        if label.sentence is None:
            raise InputError(f"the answer {label.id} has no sentence to ask.")
        start_s, end_s = (true_spans and label.span_s) or label.range_s
        query = {
            "id": label.id,
            "sentence": label.sentence,
            "video": label.video,
            "start_s": start_s,
        }
        lines.append(json.dumps(query | {"end_s": end_s if np.isfinite(end_s) else None}) + "\n")
    write_own(Location.parse(path), "".join(lines).encode(), _QUERIES_SIGNATURE)


def job_guesses(output: str, labels: Sequence[Label]) -> dict[str, PredictedTube]:
    return _one_each(_best_tubes(output), labels)


def evaluate_archive(output: str, path: str) -> dict[str, tuple[float, int]]:
    answers, by_query = read_archive_answers(path), _best_tubes(output)
    folder = OutputFolder.of_job(output)
    asked = {query["id"] for query in (folder.job() or {}).get("queries", ())} | by_query.keys()
    if unasked := [answer.id for answer in answers if answer.id not in asked]:
        raise InputError(f'{len(unasked)} answers have the id of no query, such as "{unasked[0]}".')
    named = {video for answer in answers for video in answer.videos}
    if missing := sorted(named - set(folder.videos()["video_id"].to_pylist())):
        log.warning(
            '%d videos are not in the output and score zero, such as "%s"', len(missing), missing[0]
        )
    return archive_figures(answers, lambda query, video: by_query.get(query, {}).get(video))


def _best_tubes(output: str) -> dict[str, dict[str, PredictedTube]]:
    """By query and video."""
    guesses: dict[str, dict[str, PredictedTube]] = {}
    for _, rows in OutputFolder.of_job(output).tube_parts():
        for row in rows.filter(pc.equal(rows["rank"], 1)).to_pylist():
            keys = [
                [box[name] for name in ("time_s", "x1", "y1", "x2", "y2")] for box in row["boxes"]
            ]
            span_s = (row["start_s"], row["end_s"]) if keys else None
            guess = PredictedTube(row["score"], row["found"], span_s, np.array(keys))
            guesses.setdefault(row["query_id"], {})[row["video_id"]] = guess
    return guesses


def _one_each(
    by_query: dict[str, dict[str, PredictedTube]], labels: Sequence[Label]
) -> dict[str, PredictedTube]:
    guesses = {}
    for label in labels:
        answers = by_query.get(label.id, {})
        if len(answers) > 1 and label.video not in answers:
            raise InputError(
                f'the query "{label.id}" was asked of several videos; its answer must name one as '
                '"video".'
            )
        if answers:
            guesses[label.id] = answers.get(label.video or "") or next(iter(answers.values()))
    if not guesses:
        raise InputError(f'no query of the job has the id of an answer, such as "{labels[0].id}".')
    if len(guesses) < len(labels):
        log.warning(
            "%d answers have no row in the output, and score zero", len(labels) - len(guesses)
        )
    return guesses


def whole_segment_guesses(labels: Sequence[Label]) -> dict[str, PredictedTube]:
    """The floor for m_tIoU: all of what is searched, with no boxes."""
    return {label.id: PredictedTube(1.0, True, label.range_s, np.empty((0, 5))) for label in labels}


def evaluate(
    guesses: Mapping[str, PredictedTube], labels: Sequence[Label], *, true_spans: bool = False
) -> Evaluation:
    dense = all(label.fps for label in labels)
    protocols = [Protocol.SAMPLED, Protocol.EVERY_FRAME] if dense else [Protocol.KEY_FRAMES]
    suffix = ", true spans" if true_spans else ""
    tables = {
        f"{p}{suffix}": summarise(by_group(guesses, labels, p, true_span=true_spans))
        for p in protocols
    }
    return Evaluation(tables, presence(guesses, labels))
