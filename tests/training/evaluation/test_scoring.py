import json

import numpy as np
import pytest

from grounding.labels.reading import Label
from grounding.training.evaluation.figures import presence, summarise
from grounding.training.evaluation.overlaps import PredictedTube, Protocol, overlaps
from tests.builders import rows_of, tube, write_output
from tests.commands import run


def label(name="a", span_s=(1.0, 3.0), group="g"):
    keys = np.array([[frame / 10, 0, 0, 10, 10] for frame in range(10, 30)])
    return Label(name, group, "a cat", "a.mp4", (0.0, 6.0), span_s, keys, fps=10)


@pytest.mark.parametrize(
    ("protocol", "v_iou"),
    [
        (Protocol.KEY_FRAMES, 0.9 / 3 * 0.5),
        (Protocol.EVERY_FRAME, 9 * 0.5 / 30),  # frames 21 to 29 of 10 to 39
        (Protocol.SAMPLED, 4 * 0.5 / 15),  # the even ones of those
    ],
)
def test_each_protocol_gives_the_overlap_worked_out_by_hand(protocol, v_iou):
    guess = PredictedTube(1, True, (2.1, 4.0), np.array([[2.2, 0, 0, 10, 5]]))
    assert overlaps(guess, label(), protocol) == pytest.approx((0.3, v_iou))
    assert overlaps(guess, label(), protocol, true_span=True) == pytest.approx((1, 0.5))
    assert overlaps(None, label(), protocol) == (0, 0)


def test_groups_count_equally_and_intervals_match_the_normal_approximation():
    many = np.repeat(np.linspace(0, 1, 400)[:, None], 2, 1)
    large, small, overall = summarise({"a": many, "b": np.full((2, 2), 0.3)})
    spread = 1.96 * many[:, 0].std() / 20
    assert (large.figures["m_vIoU"].low, large.figures["m_vIoU"].high) == pytest.approx(
        (0.5 - spread, 0.5 + spread), abs=0.004
    )
    assert (small.figures["vIoU@0.3"].value, overall.figures["m_vIoU"].value) == pytest.approx(
        (0, 0.4)
    )


def test_auroc_counts_pairs_in_order_and_ties_as_half():
    labels = [label("a"), label("b"), label("c", None, "absent"), label("d", None, "absent")]
    guesses = {
        n: PredictedTube(s, s > 0.5, None, np.empty(0))
        for n, s in zip("abcd", (0.9, 0.4, 0.4, 0.1), strict=True)
    }
    assert presence(guesses, labels) == {
        "found_when_present": 0.5,
        "found_when_absent": 0,
        "absent_auroc": 3.5 / 4,
    }


def test_the_command_scores_an_output_and_names_bad_records(tmp_path):
    output = write_output(tmp_path / "out", [rows_of("a.mp4", tubes=[tube(0, 5)])])
    good = {"id": "q", "span_s": [0, 2], "boxes": [[0.5, 80, 34, 160, 102]]}
    (tmp_path / "a.jsonl").write_text(f'{json.dumps(good)}\n{{"id": "r", "span_s": [2, 1]}}\n')
    *notes, figures = run(
        "evaluate", output, "--answers", tmp_path / "a.jsonl", "--json"
    ).splitlines()
    assert "a.jsonl line 2" in notes[1]
    assert json.loads(figures)["tables"]["key-frames"][0]["figures"]["m_vIoU"][
        "value"
    ] == pytest.approx(0.5)


def test_a_label_without_boxes_counts_for_the_span_and_not_for_viou(tmp_path):
    output = write_output(tmp_path / "out", [rows_of(n, tubes=[tube(0, 5)]) for n in "abcd"])
    box, elsewhere = [0.5, 80, 34, 160, 102], [0.5, 200, 34, 300, 102]
    lines = [
        {"video": "a", "span_s": [0, 2], "boxes": [box], "group": "mixed"},
        {"video": "b", "span_s": [0, 1], "group": "mixed"},
        {"video": "b", "span_s": [0, 4], "group": "spans"},
        {"video": "c", "span_s": None, "boxes": [box]},
        {"video": "d", "span_s": None, "boxes": [elsewhere]},
    ]
    file = tmp_path / "a.jsonl"
    file.write_text("\n".join(json.dumps(line | {"sentence": "a cat"}) for line in lines))
    result = json.loads(run("evaluate", output, "--answers", file, "--json").splitlines()[-1])
    mixed, spans, overall = (
        {name: figure["value"] for name, figure in line["figures"].items()}
        for line in result["tables"]["key-frames"]
    )
    assert (mixed["m_tIoU"], mixed["m_vIoU"], mixed["vIoU@0.3"]) == pytest.approx((0.75, 0.5, 1))
    assert (spans, overall["m_vIoU"]) == ({"m_tIoU": 0.25}, pytest.approx(0.5))
    assert result["presence"]["found_when_absent"] == 0.5
