"""What commit 2bf06b4 stored, with views and a catalogue, must serve the present code."""

import json
import shutil

import pytest

import grounding
from grounding.extractors import detection
from tests.commands import answers, metric, run
from tests.released.stored import DEFAULT_JOB, V2, add_video, rows_of_carphone


@pytest.fixture
def samples():
    return V2


def test_a_job_spec_resumes_its_output_with_its_bundle(stored):
    add_video(stored)
    assert "2 ok, 0 partial, 0 failed (1 in this run)" in run("run", "--job", "job.yaml")
    assert rows_of_carphone(stored / "output") == answers(V2 / "output")


def test_an_index_and_a_bundle_give_a_search_the_answers_that_the_video_gives(stored, monkeypatch):
    monkeypatch.setattr(detection, "_rounded", lambda found: found)  # that release rounded nothing
    options = {"top_k": 2, "threshold": 0}
    video = "videos/carphone.mp4"
    fresh = grounding.ground(video, "a man in a suit", model="bundle", preset="fast", **options)
    shutil.rmtree("videos")
    hits = grounding.Archive("index", model="bundle").search("a man in a suit", **options)
    assert len(hits) == 2
    for column in ("start_s", "end_s", "score"):
        assert hits[column].to_pylist() == pytest.approx(fresh[column].to_pylist(), rel=1e-3)


def test_an_index_of_the_default_model_is_searched_and_corrected_with_no_videos(bundle, stored):
    shutil.rmtree("videos")
    archive = grounding.Archive("default-index")
    assert archive.search("a man in a suit")["video_id"].to_pylist() == ["carphone.mp4"]
    assert len(archive.search("an elephant")) == 0
    verdict = {"video": "carphone.mp4", "sentence": "a man in a suit", "span_s": None}
    (stored / "labels.jsonl").write_text(json.dumps(verdict))
    assert len(archive.search("a man in a suit", corrections="labels.jsonl")) == 0


@pytest.mark.slow
def test_an_index_and_an_output_of_the_default_model_take_in_a_new_video(bundle, stored):
    add_video(stored)
    printed = run("index", "videos", "--preset", "fast", "--index", "default-index")
    assert "2 ok, 0 partial, 0 failed (1 in this run)" in printed

    printed = run(*DEFAULT_JOB, "-o", "default-output", "--index", "default-index")
    assert "2 ok, 0 partial, 0 failed (1 in this run)" in printed
    assert "1 videos were answered by an earlier release's model" in printed
    assert metric(stored / "default-output", "detected_frames_total") == 0
    assert rows_of_carphone(stored / "default-output") == answers(V2 / "default-output")
