import json
from pathlib import Path

import pytest

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.query.queries import read_queries
from grounding.results.schema import QueryTubes, finished_rows
from grounding.training.evaluation import scoring
from grounding.training.evaluation.archive import is_archive_answers
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts
from tests.builders import tube, write_output

BOXES = [[0.5, 80, 34, 160, 102]]
LABELS = [
    {"video": "a.mp4", "sentence": "a cat", "end_s": 2, "span_s": [0, 1], "boxes": BOXES},
    {"video": "a.mp4", "sentence": "a cat", "start_s": 2, "span_s": [2, 5], "boxes": BOXES},
    {"video": "a.mp4", "sentence": "a dog", "span_s": [0, 3], "boxes": BOXES},
    {"video": "b.mp4", "sentence": "a cat", "span_s": [0, 4], "boxes": BOXES},
]
SCORES = [0.1, 0.2, 0.3, 0.4]  # of the job's queries, in their order


def lines(file, records):
    file.write_text("\n".join(map(json.dumps, records)))
    return str(file)


def output_of(folder, records):
    """As a job would write it. Each query's score tells which it was."""
    queries, rows, root = read_queries(records, None), [], Location.parse("/archive")
    for name in ("a.mp4", "b.mp4"):
        answers = [
            QueryTubes(query.id, query.sentence, [tube(0, 5, score)])
            for query, score in zip(queries, SCORES, strict=False)
            if query.video in (name, None)
        ]
        video, facts = (
            VideoFile(name, root / name, root, 1, 1),
            VideoFacts(9, 320, 136, 50, 10, None),
        )
        rows.append(finished_rows(video, "", facts, answers, threshold=0.5, only_found=False))
    output = write_output(folder / "out", rows)
    job = {"format_version": 1, "queries": [query.record() for query in queries]}
    Path(output, "job.json").write_text(json.dumps(job))
    return output


def job_of(folder, records, *, true_spans=False):
    labels = scoring.load_labels(lines(folder / "a.jsonl", records), None)
    scoring.write_queries(labels, str(folder / "q.jsonl"), true_spans=true_spans)
    return output_of(folder, list(map(json.loads, (folder / "q.jsonl").read_text().splitlines())))


def scores(output, file, records, **options):
    labels = scoring.load_labels(lines(file, records), None)
    guesses = scoring.job_guesses(output, labels, **options)
    return [round(guesses[label.id].score, 3) if label.id in guesses else None for label in labels]


@pytest.mark.parametrize("true_spans", [False, True])
@pytest.mark.parametrize("name", ["a.jsonl", "renamed.jsonl"])
def test_a_reordered_file_gets_the_same_rows(tmp_path, caplog, name, true_spans):
    output = job_of(tmp_path, LABELS, true_spans=true_spans)
    assert scores(output, tmp_path / name, LABELS[::-1], true_spans=true_spans) == SCORES[::-1]
    assert caplog.messages == []


def test_a_reordered_file_gets_the_same_figures_and_intervals(tmp_path):
    output, results = job_of(tmp_path, LABELS), []
    for records in (LABELS, LABELS[1:] + LABELS[:1]):
        labels = scoring.load_labels(lines(tmp_path / "a.jsonl", records), None)
        results.append(scoring.evaluate(scoring.job_guesses(output, labels), labels))
    assert results[0] == results[1]


def test_reordered_vidstg_records_get_the_same_rows(tmp_path):
    frames = {"begin_fid": 0, "end_fid": 20}
    shared = {"vid": "a", "fps": 10, "used_segment": frames, "temporal_gt": frames, "questions": []}
    records = [shared | {"captions": [{"description": text}]} for text in ("a cat", "a dog")]
    asked = [
        {"id": f"a-{n}-c0", "sentence": text, "video": "a.mp4", "end_s": 2}
        for n, text in enumerate(("a cat", "a dog"))
    ]
    assert scores(output_of(tmp_path, asked), tmp_path / "v.json", [records[::-1]]) == [0.2, 0.1]


def test_an_answer_that_was_never_asked_takes_no_others_row(tmp_path, caplog):
    output, other = job_of(tmp_path, LABELS), LABELS[0] | {"sentence": "a bus"}
    assert scores(output, tmp_path / "a.jsonl", [other, *LABELS]) == [None, *SCORES]
    assert caplog.messages == [
        '1 answers match no query of the job, and score zero, such as "a.jsonl line 1"'
    ]
    with pytest.raises(InputError, match="no query of the job"):
        scores(output, tmp_path / "a.jsonl", [other])


def test_renumbered_ids_go_by_the_sentence_and_are_told(tmp_path, caplog):
    output = job_of(tmp_path, [label | {"id": n} for n, label in enumerate(LABELS, 1)])
    renumbered = [label | {"id": n} for n, label in enumerate(LABELS[::-1], 1)]
    assert scores(output, tmp_path / "a.jsonl", renumbered) == SCORES[::-1]
    assert "4 answers have the id of another query" in caplog.text
    reworded = LABELS[2] | {"id": 3, "sentence": "a hound"}
    assert scores(output, tmp_path / "a.jsonl", [reworded]) == [0.3]
    assert "1 answers have another sentence" in caplog.text


def test_labels_match_sentences_that_were_asked_of_every_video(tmp_path, caplog):
    output = output_of(tmp_path, ["a dog", "a cat"])
    records = [LABELS[3] | {"video": "/archive/b.mp4"}, LABELS[2], LABELS[2] | {"video": "c.mp4"}]
    assert scores(output, tmp_path / "a.jsonl", records) == [0.2, 0.1, None]
    assert "1 answers have no row in the output" in caplog.text


def test_labels_take_other_names_and_tell_unused_keys(tmp_path, caplog):
    record = {"Sentence": "a cat", "video_path": "a.mp4", "startTime": 2, "spanS": None}
    file = tmp_path / "a.jsonl"
    lines(file, [record | {"grop": "x", "end_frame": 9}] * 2)
    file.write_text(f"{file.read_text()}\n{'[' * 100_000}")
    label, _ = scoring.load_labels(str(file), None)
    assert (label.sentence, label.video, label.range_s[0]) == ("a cat", "a.mp4", 2)
    assert caplog.text.count('not used: "grop" (did you mean "group"?), "end_frame"') == 1
    assert "line 3 is not valid JSON: it is nested too deeply" in caplog.text


def test_archive_answers_tell_a_misspelt_key_and_go_by_their_sentence(tmp_path, caplog):
    output = output_of(tmp_path, [{"id": 1, "sentence": "a cat", "video": "a.mp4"}, "a dog"])
    answers = [
        {"sentence": "a cat", "Yes": ["a.mp4"], "no": ["b.mp4"], "rival": ["b.mp4"]},
        {"id": 1, "sentence": "a dog", "group": "dogs", "yes": ["a.mp4"], "no": ["b.mp4"]},
    ]
    file = lines(tmp_path / "a.jsonl", answers)
    assert is_archive_answers(file)
    figures = scoring.evaluate_archive(output, file)
    assert (figures["all_auroc"], figures["dogs_auroc"]) == ((1, 1), (0.5, 1))
    assert '"rival" (did you mean "rivals"?)' in caplog.text
    assert "1 answers have the id of another query" in caplog.text
