"""The command that makes the papers' tables."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.paper_tables.published import TABLES
from tests.benchmarks.scenes import COUNT, easy_scene


def tables(*arguments):
    command = [sys.executable, "-m", "benchmarks.paper_tables", "--quick", *map(str, arguments)]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.release
def test_labelled_data_with_motion_features_runs_and_resumes(tmp_path):
    lines = []
    for folder in ("regions", "i3d"):
        (tmp_path / folder).mkdir()
    for number in range(4):
        scene = easy_scene(number)
        regions, answer = scene.regions, scene.examples[0].answer
        given = {"boxes_xyxy": 100 * regions.boxes_xyxy, "features": regions.embeddings}
        np.savez(
            tmp_path / f"regions/{number}", times_s=regions.times_s, size_px=[100, 100], **given
        )
        motion = np.ones((1, COUNT, 3))
        np.savez(tmp_path / f"i3d/{number}", times_s=[0], rgb=motion, flow=motion)
        label = {
            "video": f"{number}.mp4",
            "sentence": "a dog",
            "span_s": [0.4 * answer.start, 0.4 * answer.end],
            "boxes": [[0, *(100 * answer.boxes_xyxy[0]).tolist()]],
        }
        others = {"span_s": None}, {"sentence": "what is near a dog?"}
        lines += [json.dumps(label | changes) for changes in ({}, *others)]
    (labels := tmp_path / "a.jsonl").write_text("\n".join(lines))
    (tmp_path / "c.yaml").write_text(
        f"labels: {{train: {labels}, validation: {labels}, videos: .}}\n"
        f"regions: {{imported: {tmp_path}/regions}}\nschedule: {{workers: 0}}\n"
        "model: {evidence: false, width: 8, frame_width: 8, clip_widths: [3]}"
    )
    arguments = "--data", tmp_path / "c.yaml", "--i3d", tmp_path / "i3d", "-o", tmp_path / "out"
    first, again = tables(*arguments), tables(*arguments)
    assert "Table 2, statements (4 sentences)" in first.stdout
    assert all(f"| {name} |" in first.stdout for table in TABLES for name in table.rows)
    assert "nan" not in first.stdout
    assert again.stdout == first.stdout
    assert "Zhou: " in first.stderr
    assert "Zhou: " not in again.stderr
