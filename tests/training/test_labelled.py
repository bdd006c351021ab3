"""Training through the command, on small data sets in each layout that users bring."""

import json
import re

import numpy as np
import pytest

from tests.builders import random_boxes
from tests.commands import run
from tests.footage import real_frames, write_video

PAPER_BUT_SMALL = """
model: {evidence: false, width: 16, frame_width: 16, word_width: 4, clip_widths: [2, 4, 8]}
schedule: {steps: STEPS, validate_every: 20, relation_steps: 5, learning_rate: 0.01,
  workers: 0, loss: {alignment: 10, regression: 0.1, spatial: 5}}
"""


def v_iou(printed):
    tables = json.loads(printed.splitlines()[-1])["tables"]
    return next(iter(tables.values()))[-1]["figures"]["m_vIoU"]["value"]


def write_vidstg(folder):
    """A cut-out of a cyclist shows for part of each of four videos."""
    cyclist, records = real_frames()[120][:, 165:255], []
    for number in range(4):
        first, left = 10 * number, 20 + 60 * number
        frames, boxes = np.full((70, 136, 320, 3), 110, np.uint8), [[] for _ in range(70)]
        for frame in range(first, first + 30):
            frames[frame, :, left : left + 90] = cyclist
            corners = ((left + 8, 0, left + 80, 136), (left + 10, 60, left + 85, 136))
            boxes[frame] = [
                {"tid": t, "bbox": dict(zip(("xmin", "ymin", "xmax", "ymax"), c, strict=True))}
                for t, c in enumerate(corners)
            ]
        span = {"begin_fid": first, "end_fid": first + 30}
        write_video(folder / f"videos/0001/{number}.mp4", frames)
        relations = [{"subject_tid": 0, "object_tid": 1, "predicate": "ride", **span}]
        record = {
            "video_path": f"0001/{number}.mp4",
            "fps": 25,
            "trajectories": boxes,
            "relation_instances": relations,
        }
        (folder / "vidor/0001").mkdir(parents=True, exist_ok=True)
        (folder / f"vidor/0001/{number}.json").write_text(json.dumps(record))
        records.append(
            {
                "vid": str(number),
                "fps": 25,
                "used_segment": {"begin_fid": 0, "end_fid": 69},
                "temporal_gt": span,
                "captions": [{"description": "an adult  rides a bicycle.", "target_id": 0}],
                "questions": [{"description": "who rides the bicycle?", "target_id": 0}],
            }
        )
    (folder / "train.json").write_text(
        json.dumps([*records[:3], records[0] | {"vid": "lost"}, {"vid": "1"}])
    )
    (folder / "val.json").write_text(json.dumps(records[3:]))


@pytest.mark.slow
def test_vidstgs_layout_trains_exports_runs_and_scores(bundle, tmp_path):
    write_vidstg(tmp_path)
    (tmp_path / "glove.txt").write_text("who 1 2 3 4\nzebra 0 0 0 1\n")
    data = "vidstg: {train: train.json, validation: val.json, trajectories: vidor, videos: videos}"
    data += "\nglove: glove.txt\nregions: {preset: balanced, index: index}"

    def train(steps):
        (tmp_path / "c.yaml").write_text(data + PAPER_BUT_SMALL.replace("STEPS", str(steps)))
        printed = run("train", "c.yaml", "-o", f"run{steps}", cwd=tmp_path)
        return (
            printed,
            float(re.search(r"m_vIoU: (\S+)", printed)[1]),
            float(re.search(r"Last loss: +(\S+)", printed)[1]),
        )

    (printed, v_iou_before, loss_before), (_, v_iou_after, loss_after) = train(1), train(160)
    assert "2 records cannot be used" in printed
    assert (
        "record 3: there is no trajectory file lost.json"
        in (tmp_path / "run1/bad-records.txt").read_text()
    )
    assert loss_after < 0.8 * loss_before  # the targets are soft, so it cannot near zero
    assert v_iou_after > max(v_iou_before + 0.2, 0.4)

    answers = ("--answers", "val.json", "--trajectories", "vidor")
    run("export", "run160/best.safetensors", "-o", "bundle", cwd=tmp_path)
    run("evaluate", *answers, "--write-queries", "q.jsonl", cwd=tmp_path)
    run(
        "run",
        "videos",
        "--queries",
        "q.jsonl",
        "--model",
        "bundle",
        "--index",
        "index",
        "-o",
        "out",
        cwd=tmp_path,
    )
    assert v_iou(run("evaluate", "out", *answers, "--json", cwd=tmp_path)) == pytest.approx(
        v_iou_after, abs=0.1
    )


@pytest.mark.slow
def test_own_labels_on_imported_regions_train_and_score(tmp_path):
    rng, lines = np.random.default_rng(0), []
    (tmp_path / "regions").mkdir()
    for number in range(40):
        features, boxes = rng.normal(size=(12, 5, 24)), 100 * random_boxes(rng, 12, 5)
        start, slot = int(rng.integers(8)), int(rng.integers(5))
        features[start : start + 4, slot, 0], boxes[:, slot] = 20, (10, 10, 40, 60)
        np.savez(
            tmp_path / f"regions/{number}.npz",
            times_s=np.arange(12) / 5,
            boxes_xyxy=boxes,
            features=features,
            size_px=[100, 100],
        )
        lines.append(
            json.dumps(
                {
                    "video": f"{number}.mp4",
                    "sentence": "a cat",
                    "span_s": [start / 5, start / 5 + 0.8],
                    "boxes": [[0, 10, 10, 40, 60]],
                }
            )
        )
    (tmp_path / "train.jsonl").write_text(
        "\n".join([*lines[:32], lines[0].replace("0.mp4", "none.mp4")])
    )
    (tmp_path / "val.jsonl").write_text("\n".join(lines[32:]))
    data = "labels: {train: train.jsonl, validation: val.jsonl, videos: .}"
    data += "\nregions: {imported: regions}"
    (tmp_path / "c.yaml").write_text(data + PAPER_BUT_SMALL.replace("STEPS", "250"))
    assert "train.jsonl line 33" in run("train", "c.yaml", "-o", "run", cwd=tmp_path)
    assert (
        v_iou(
            run(
                "evaluate",
                "--checkpoint",
                "run/best.safetensors",
                "--config",
                "c.yaml",
                "--json",
                cwd=tmp_path,
            )
        )
        > 0.6
    )
    assert "another detector's regions" in run(
        "export", "run/best.safetensors", "-o", "b", status=2, cwd=tmp_path
    )
