"""Search, mark, train, export and run, on real pixels."""

import json
import re

import pytest
from PIL import Image

import grounding
from grounding.bundles.manifest import open_bundle
from grounding.io.storage import Location
from grounding.labels.store import LabelStore
from grounding.review.marks import Mark, PageHit, label_of
from grounding.stgrn.checkpoint import load_checkpoint
from tests.commands import answers, run
from tests.footage import real_frames, write_video

SENTENCE, OTHER = "a person riding a bicycle", "a car"
# The first frames of clips: of a man on his bicycle, and of two bicycles that nobody rides.
RIDDEN = (77, 109, 114, 119, 124, 129)
PARKED = (137, 147, 172, 187, 192, 197, 202, 207)
UNLABELLED = (109, 124, 192, 202)


def write_visual_genome(folder):
    Image.fromarray(real_frames()[120]).save(folder / "7.jpg")
    rides = {
        "predicate": "RIDING ",
        "subject": {"x": 173, "y": 0, "w": 72, "h": 136},
        "object": {"x": 175, "y": 60, "w": 75, "h": 76},
    }
    images = [{"image_id": n, "relationships": [rides]} for n in (7, 8)]
    (folder / "vg.json").write_text(json.dumps(images))


@pytest.mark.slow
def test_verdicts_on_some_clips_improve_the_answers_on_others(bundle, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for first in RIDDEN + PARKED:
        write_video(tmp_path / f"videos/{first}.mp4", real_frames()[first : first + 5])
    write_visual_genome(tmp_path)
    job = ("run", "videos", "-q", SENTENCE, "-q", OTHER, "--preset", "fast", "--index", "index")
    run(*job, "-o", "before")

    store = LabelStore(Location.parse("verdicts.jsonl"))
    for hit in grounding.Archive("index").search(SENTENCE, top_k=1).to_pylist():
        if (first := int(hit["video_id"].removesuffix(".mp4"))) not in UNLABELLED:
            mark = Mark(answer="right" if first in RIDDEN else "wrong")
            store.put(label_of(PageHit.of(hit, SENTENCE), mark, hit["video"], 0.2))
    (tmp_path / "c.yaml").write_text(
        "start_from: default\nlabels: {train: verdicts.jsonl}\n"
        "regions: {index: index, preset: fast}\n"
        "visual_genome: {relationships: vg.json, images: .}\nschedule: {relation_steps: 3}"
    )
    printed = run("train", "c.yaml", "-o", "tuned")
    assert "Score: kept the fine-tuned model" in printed
    # The verdicts' boxes are the starting model's own, so nothing can beat it on them.
    assert "Spans and boxes: kept the starting model" in printed
    assert re.search(r"m_vIoU .*\(.* to .*\)\s+found .*\s+false alarms ", printed)
    assert "vg.json record 1" in printed
    last = load_checkpoint(tmp_path / "tuned/last.safetensors")
    assert "bicycle" in last.config.vocabulary
    for layer in (last.regions, last.relations.subject):  # these weights began at zero
        assert layer.weight[:, -512:].abs().max() > 0

    export = ("export", "tuned/best.safetensors", "--engine", "onnx-cpu")  # the default's precision
    assert "from the default bundle" in run(*export, "-o", "mine")
    assert open_bundle(tmp_path / "mine").manifest.model.score_heads
    run(*job, "-o", "after", "--model", "mine")
    before, after = (answers(tmp_path / name) for name in ("before", "after"))

    def found(rows):
        return {int(r["video_id"][:-4]) for r in rows if r["sentence"] == SENTENCE and r["found"]}

    assert found(before) >= set(UNLABELLED)
    assert found(after) & set(UNLABELLED) == set(RIDDEN) & set(UNLABELLED)
    assert [r for r in after if r["sentence"] == OTHER] == [
        r for r in before if r["sentence"] == OTHER
    ]
    hits = (
        grounding.Archive("index", model="mine")
        .search(SENTENCE, top_k=1, videos="*.mp4")
        .to_pylist()
    )
    assert found(hits) == found(after)
    (alone,) = grounding.ground("videos/192.mp4", SENTENCE, model="mine", preset="fast").to_pylist()
    (in_job,) = (r for r in after if (r["video_id"], r["sentence"]) == ("192.mp4", SENTENCE))
    assert alone["score"] == pytest.approx(in_job["score"], abs=1e-4)
