"""Bundles of other pretrained models, from export to a job."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

import grounding
from grounding.bundles.manifest import open_bundle
from grounding.stgrn.checkpoint import save_checkpoint
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.model import STGRN
from grounding.training.calibration import fit_scale
from grounding.training.export.parity import compare_despite_ties
from tests.commands import metric, run
from tests.extractors import seeded


def test_calibration_recovers_the_scale_that_made_the_labels():
    rng = np.random.default_rng(0)
    logits = rng.normal(-3, 3, 4000)
    is_right = rng.random(4000) < 1 / (1 + np.exp(-(0.6 * logits + 2)))
    assert fit_scale(logits, is_right) == pytest.approx((0.6, 2), rel=0.1)


@pytest.mark.slow
def test_other_views_keep_the_regions_and_the_score_can_be_fitted(archive, tmp_path):
    seeded.detr(tmp_path / "detr")
    job = ["run", archive, "-q", "a man", "--index", "index", "--preset", "fast", "--model"]
    for name, side_px in (("first", 56), ("second", 84)):
        seeded.siglip(tmp_path / f"siglip-{side_px}", side_px)
        run(
            "export", "--detector", "detr", "--views", f"siglip-{side_px}", "-o", name, cwd=tmp_path
        )
        printed = run(*job, name, "-o", f"{name}-out", cwd=tmp_path)
        assert printed.count(f"grounding train --calibrate {name} --labels") == 1
    detected = [metric(tmp_path / f"{n}-out", "detected_frames_total") for n in ("first", "second")]
    assert detected[0] > 0 == detected[1]

    videos = sorted(archive.rglob("*.mp4"))
    labels = [
        {"video": str(video), "sentence": "a man", "span_s": [0, 1] if n % 2 else None}
        for n, video in enumerate(videos)
    ]
    (tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, labels)))
    options = {"model": tmp_path / "second", "preset": "fast", "threshold": 0}
    before = grounding.ground(videos[0], "a man", **options)["score"][0].as_py()
    run("train", "--calibrate", "second", "--labels", "labels.jsonl", cwd=tmp_path)
    gain, bias = open_bundle(tmp_path / "second").manifest.model.calibration
    search = ["search", "--index", "index", "--model", "second", "-q", "a man", "--threshold", 0]
    printed = run(*search, "--videos", videos[0].name, "--format", "jsonl", cwd=tmp_path)
    assert "calibrate" not in printed
    expected = 1 / (1 + np.exp(-(gain * np.log(before / (1 - before)) + bias)))
    assert abs(expected - before) > 0.05
    assert json.loads(printed.splitlines()[0])["score"] == pytest.approx(expected, abs=0.02)


def test_a_tie_in_one_picture_passes_and_a_wrong_graph_does_not():
    def engine(error_of):
        def run(inputs):
            return {"candidate_boxes": np.full((1, 3, 4), error_of(inputs["frames"]), np.float32)}

        return SimpleNamespace(run=run)

    inputs = {"frames": np.arange(4, dtype=np.uint8).reshape(1, 2, 2, 1)}
    tied, wrong = engine(lambda frames: 0.1 * (frames.flat[0] == 0)), engine(lambda _: 0.002)
    errors = [
        compare_despite_ties(exported, engine(lambda _: 0), inputs, 0.001).max_error
        for exported in (tied, wrong)
    ]
    assert errors == pytest.approx([0, 0.002])


@pytest.mark.slow
def test_the_papers_model_runs_in_a_job_with_its_own_detector(archive, tmp_path):
    seeded.faster_rcnn(tmp_path / "rcnn.pth")
    seeded.siglip(tmp_path / "siglip")
    config = ModelConfig(evidence=False, appearance=1028, width=8)
    save_checkpoint(STGRN(config), tmp_path / "paper.safetensors")
    (tmp_path / "recipe.yaml").write_text("detector: rcnn.pth\nviews: siglip\ncheck_frames: 1")
    video = archive / "cam0/02.mp4"
    export = ["export", "paper.safetensors", "-o", "paper", "--videos", video]
    assert "another detector" in run(*export, cwd=tmp_path, status=2)
    run(*export, "--recipe", "recipe.yaml", cwd=tmp_path)
    run("run", video, "-q", "a man", "--model", "paper", "-o", "out", cwd=tmp_path)
    assert grounding.load_results(tmp_path / "out")["boxes"][0].as_py()
