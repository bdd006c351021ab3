import json

import pytest

from tests.builders import rows_of, tube, write_output
from tests.commands import run


def test_evaluate_gives_the_figures_of_an_archive(tmp_path):
    scores = {"a": 0.9, "b": 0.4, "c": 0.6, "d": 0.1}
    output = write_output(
        tmp_path / "out", [rows_of(n, tubes=[tube(0, 5, s)]) for n, s in scores.items()]
    )
    answers = [
        {"id": "q", "group": "x", "yes": ["a", "b"], "no": ["c", "d"], "spans_s": {"a": [0.5, 2]}},
        {"id": "q", "group": "y", "yes": ["c"], "rivals": ["b", "d"]},
        {"id": "q", "group": "z", "boxes": {"a": [80, 34, 160, 102], "b": [0, 0, 90, 40]}},
    ]
    file = tmp_path / "ANSWERS.JSONL"
    file.write_text("\n".join(map(json.dumps, answers)))
    assert json.loads(run("evaluate", output, "--answers", file, "--json")) == pytest.approx(
        {"x_found": 0.5, "x_false_alarms": 0.5, "x_auroc": 0.75, "x_tIoU": 0.25}
        | {"y_found": 1, "y_top1": 1, "z_right": 0.5}
    )
    file.write_text(json.dumps(answers[0] | {"id": "other"}))
    assert 'the id of no query, such as "other"' in run(
        "evaluate", output, "--answers", file, status=2
    )
