"""A COCO export boxes every instance that is found in its frames."""

import json

import numpy as np
import pytest

from tests.commands import run
from tests.footage import real_frames, write_video


@pytest.mark.slow
def test_each_of_two_men_is_boxed_in_every_thinned_frame(tmp_path):
    frames = [np.hstack([frame[:, 80:240]] * 2) for frame in real_frames()[30:70]]
    write_video(tmp_path / "videos/two.mp4", frames)
    run("run", "videos", "-q", "a man", "-o", "out", cwd=tmp_path)
    run("results", "out", "--format", "coco", "--every", 1, "-o", "coco/", cwd=tmp_path)
    data = json.loads((tmp_path / "coco/annotations/instances_default.json").read_text())
    assert 1 <= len(data["images"]) <= 2
    for image in data["images"]:
        boxes = [a["bbox"] for a in data["annotations"] if a["image_id"] == image["id"]]
        assert {x + width / 2 > 160 for x, _, width, _ in boxes} == {True, False}
