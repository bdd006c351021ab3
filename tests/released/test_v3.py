"""What commit 412dfe8 stored, with score heads and the page's labels, must serve this code."""

import json
import shutil

import numpy as np
import pytest

import grounding
from grounding.geometry import iou
from grounding.io.storage import Location
from grounding.labels.store import LabelStore
from grounding.stgrn.checkpoint import load_checkpoint
from tests.commands import answers, run
from tests.released.stored import SCORE_WITHIN, V2, V3, add_video, rows_of_carphone


@pytest.fixture
def samples():
    return V3


def test_a_bundle_with_score_heads_resumes_its_output_and_the_heads_still_count(stored):
    add_video(stored)
    shutil.copytree(V2 / "index", "index")
    assert "2 ok, 0 partial, 0 failed (1 in this run)" in run("run", "--job", V2 / "job.yaml")
    assert rows_of_carphone(stored / "output") == answers(V3 / "output")

    shutil.unpack_archive(V2 / "bundle.zip", "headless")

    def score(bundle):
        hits = grounding.Archive("index", model=bundle).search(
            "a man in a suit", videos="carphone.mp4", top_k=1, threshold=0
        )
        return hits["score"][0].as_py()

    before = answers(V3 / "output")[0]["score"] / answers(V2 / "output")[0]["score"]
    assert max(before, score("bundle") / score("headless")) < 0.9


def test_a_checkpoint_keeps_its_score_heads(stored):
    manifest = json.loads((stored / "bundle/manifest.json").read_text())
    heads = load_checkpoint(stored / "checkpoint.safetensors").config.score_heads
    assert [head.model_dump() for head in heads] == manifest["model"]["score_heads"]
    assert len(heads) == 2


def test_the_pages_labels_are_marks_and_corrections_as_they_were(bundle, stored):
    labels = LabelStore(Location.parse("labels.jsonl")).labels().values()
    spans_s = {label.sentence: label.span_s for label in labels}
    assert spans_s == {"a man in a suit": (1, 3), "a face": (0, 4.004), "a car": None}

    archive = grounding.Archive(V2 / "default-index", corrections="labels.jsonl")
    hits = [hit for text in spans_s for hit in archive.search(text, threshold=0).to_pylist()]
    before = map(json.loads, (stored / "corrected.jsonl").read_text().splitlines())
    keys = ("sentence", "rank", "start_s", "end_s", "score")
    assert [[hit[key] for key in keys] for hit in hits if hit["score"] == 1] == [
        pytest.approx([hit[key] for key in keys], abs=SCORE_WITHIN)
        for hit in before
        if hit["score"] == 1
    ]
    wrong = next(label.boxes[0][1:] for label in labels if label.span_s is None)
    cars = [hit["boxes"][0] for hit in hits if hit["sentence"] == "a car" and hit["score"] > 0.01]
    corners = [[box[corner] for corner in ("x1", "y1", "x2", "y2")] for box in cars]
    assert iou(np.array(corners), np.array(wrong)).max() < 0.5
