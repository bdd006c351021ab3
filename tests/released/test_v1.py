"""What commit 46ba6f1 stored must open, resume and run with the present code."""

import json
from pathlib import Path

import polars
import pytest

import grounding
from grounding.bundles.recipe import read_recipe
from grounding.stgrn.evidence.scorer import scorers_hash
from tests.commands import answers, metric, run
from tests.released.stored import DEFAULT_JOB, V1, add_video, rows_of_carphone


@pytest.fixture
def samples():
    return V1


def test_an_output_opens_in_every_command(stored):
    tubes = grounding.load_results("output")
    assert (len(tubes), len(grounding.load_videos("output"))) == (6, 1)
    assert json.loads(run("status", "output", "--json"))["by_status"] == {"ok": 1}
    assert len(run("results", "output", "--format", "jsonl").splitlines()) == 6
    run("report", "output", "--source", "videos", "--limit", 1)
    assert "data:video/mp4" in (stored / "output/report.html").read_text()
    assert Path(
        run("render", "output", "--source", "videos", "--sentence", "window").split()[0]
    ).exists()


@pytest.mark.slow
def test_a_job_spec_resumes_its_output_with_its_bundle(stored):
    add_video(stored)
    assert "2 ok, 0 partial, 0 failed (1 in this run)" in run("run", "--job", "job.yaml")
    assert rows_of_carphone(stored / "output") == answers(V1 / "output")
    assert len(answers(stored / "output")) == 10  # one query names the first video alone


@pytest.mark.slow
def test_a_bundle_gains_views_and_its_index_spares_detecting(bundle, stored):
    run("run", "--job", "job.yaml", "-o", "again")
    assert metric(stored / "again", "detected_frames_total") == 0
    assert {row["query_id"] for row in answers(stored / "again")} == {
        row["query_id"] for row in answers(V1 / "output")
    }
    archive = grounding.Archive("index", model="bundle")
    assert archive.search("a man in a suit", threshold=0)["video_id"][0].as_py() == "carphone.mp4"


@pytest.mark.slow
def test_an_output_and_an_index_of_the_default_model_serve_the_present_default(bundle, stored):
    run(*DEFAULT_JOB, "-o", "again", "--index", "default-index")
    assert metric(stored / "again", "detected_frames_total") == 0
    found = {row["sentence"]: row["found"] for row in answers(stored / "again")}
    assert found == {"a man in a suit": True, "an elephant": False}

    add_video(stored)
    printed = run(*DEFAULT_JOB, "-o", "default-output")
    assert "(1 in this run)" in printed
    assert "1 videos were answered by an earlier release's model" in printed
    assert "earlier release" not in run(*DEFAULT_JOB, "-o", "default-output")
    assert rows_of_carphone(stored / "default-output") == answers(V1 / "default-output")
    earlier = json.loads((V1 / "default-output/job.json").read_text())["model_hash"]
    now = f"{bundle.manifest.hash}+{scorers_hash()}"
    models = polars.read_parquet(stored / "default-output/videos").select("video_id", "model_hash")
    assert dict(models.rows()) == {"carphone.mp4": earlier, "new.mp4": now}
    assert grounding.load_videos(V1 / "default-output")["model_hash"].to_pylist() == [earlier]


@pytest.mark.slow
def test_a_training_run_resumes_and_its_checkpoints_are_scored(stored):
    before = (stored / "training/last.safetensors").read_bytes()
    assert "Best validation" in run("train", "training.yaml")
    assert (stored / "training/last.safetensors").read_bytes() != before
    scoring = ("evaluate", "--config", "training.yaml", "--json", "--checkpoint")
    for checkpoint in ("checkpoint.safetensors", V1 / "training/best.safetensors"):
        (line,) = json.loads(run(*scoring, checkpoint))["tables"]["key-frames"]
        assert (line["count"], line["figures"]["m_tIoU"]["value"] > 0) == (1, True)


def test_a_recipe_is_read_as_it_was_written():
    assert (
        read_recipe(str(V1 / "recipe.yaml")).model_dump().items()
        >= {
            "precision": "fp32",
            "regions": 4,
            "max_batch": 1,
            "max_patches": 240,
            "max_error": 0.001,
            "min_tube_iou": 0.99,
            "check_frames": 4,
            "calibration_frames": 4,
        }.items()
    )


@pytest.mark.release
def test_a_checkpoint_is_exported_by_a_recipe_over_its_old_bundle(stored):
    run("export", "checkpoint.safetensors", "--recipe", "recipe.yaml", "-o", "bundle")
    tubes = grounding.ground(
        "videos/carphone.mp4", "a man in a suit", model="bundle", preset="fast"
    )
    assert tubes["found"].to_pylist() == [True]
