"""A job's output against known answers, and the query file that asks for those answers."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from grounding.errors import InputError
from grounding.io.excerpts import excerpt
from grounding.io.ownership import write_own
from grounding.io.storage import Location
from grounding.labels.files import read_tool_export
from grounding.labels.reading import BadRecords, Label, read_labels
from grounding.labels.records import is_json_lines
from grounding.labels.videos import in_folder
from grounding.labels.vidstg import Trajectories, read_vidstg
from grounding.results.folder import OutputFolder
from grounding.training.evaluation.archive import archive_figures, read_archive_answers
from grounding.training.evaluation.figures import GroupFigures, by_group, presence, summarise
from grounding.training.evaluation.matching import JobAnswers
from grounding.training.evaluation.output_videos import in_output, output_videos
from grounding.training.evaluation.overlaps import PredictedTube, Protocol

_TEXT = rb'(null|"([^"\\]|\\.)*")'
_QUERIES_SIGNATURE = (
    rb'\{"id": %s, "sentence": %s, "video": %s, "start_s": [\d.e-]+, "end_s": [\w.-]+\}\n'
) % (_TEXT, _TEXT, _TEXT)
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Evaluation:
    tables: dict[str, list[GroupFigures]]  # by title
    presence: dict[str, float] = field(default_factory=dict)


def load_labels(path: str, trajectories: str | None, output: str | None = None) -> list[Label]:
    """JSON Lines are the user's own form; what is not that or a labelling tool's is VidSTG's."""
    bad, beside = BadRecords(), in_folder(Location.parse(path).parent)
    find = in_output(output, beside) if output else beside
    if is_json_lines(path):
        labels = read_labels(path, bad)
    elif not trajectories and (exported := read_tool_export(path, find, bad)) is not None:
        labels = exported
    else:
        labels = list(read_vidstg(path, Trajectories(trajectories) if trajectories else None, bad))
    if output and any(label.content_hash for label in labels):
        labels = list(_on_the_jobs_footage(labels, output, bad))
    bad.report()
    if not labels:
        raise InputError(f"{path} holds no usable answers.")
    return labels


def _on_the_jobs_footage(labels: list[Label], output: str, bad: BadRecords) -> Iterator[Label]:
    videos = output_videos(OutputFolder.of_job(output))
    for label in labels:
        try:
            yield videos.readdressed(label)
        except InputError as error:
            if videos.matches(label.video or ""):
                bad.add(label.id, error)
            else:  # the job lacks its video, so it scores zero
                yield label


def write_queries(labels: Sequence[Label], path: str, *, true_spans: bool) -> None:
    lines = []
    for label in labels:
        if label.sentence is None:
            raise InputError(f"the answer {excerpt(label.id)} has no sentence to ask.")
        start_s, end_s = (true_spans and label.span_s) or label.range_s
        query = {
            "id": label.id,
            "sentence": label.sentence,
            "video": label.video,
            "start_s": start_s,
        }
        lines.append(json.dumps(query | {"end_s": end_s if np.isfinite(end_s) else None}) + "\n")
    write_own(Location.parse(path), "".join(lines).encode(), _QUERIES_SIGNATURE)


def job_guesses(
    output: str, labels: Sequence[Label], *, true_spans: bool = False
) -> dict[str, PredictedTube]:
    return JobAnswers(output).of_labels(labels, true_spans=true_spans)


def evaluate_archive(output: str, path: str) -> dict[str, tuple[float, int]]:
    answers, job = read_archive_answers(path), JobAnswers(output)
    answers = job.with_query_ids(answers)
    named = {video for answer in answers for video in answer.videos}
    if missing := sorted(video for video in named if job.video_id(video) is None):
        log.warning(
            '%d videos are not in the output and score zero, such as "%s"',
            len(missing),
            excerpt(missing[0]),
        )
    return archive_figures(answers, job.tube)


def whole_segment_guesses(labels: Sequence[Label]) -> dict[str, PredictedTube]:
    """The floor for m_tIoU: all of what is searched, with no boxes."""
    return {label.id: PredictedTube(1.0, True, label.range_s, np.empty((0, 5))) for label in labels}


def evaluate(
    guesses: Mapping[str, PredictedTube], labels: Sequence[Label], *, true_spans: bool = False
) -> Evaluation:
    dense = all(label.fps for label in labels)
    protocols = [Protocol.SAMPLED, Protocol.EVERY_FRAME] if dense else [Protocol.KEY_FRAMES]
    suffix = ", true spans" if true_spans else ""
    tables = {}
    for protocol in protocols:
        groups = by_group(guesses, labels, protocol, true_span=true_spans)
        # Sorted, so that the resampled intervals do not depend on the order of the file.
        in_order = {name: ious[np.lexsort(ious.T)] for name, ious in groups.items()}
        tables[f"{protocol}{suffix}"] = summarise(in_order)
    return Evaluation(tables, presence(guesses, labels))
