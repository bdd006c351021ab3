"""Where the releases' samples are, and what their tests share."""

import shutil
from pathlib import Path

from grounding.video.samples import sample_clip
from tests.commands import answers

V1, V2, V3 = (Path(__file__).with_name(name) for name in ("v1", "v2", "v3"))
DEFAULT_JOB = ("run", "videos", "-q", "a man in a suit", "-q", "an elephant", "--preset", "fast")
SCORE_WITHIN = 1e-4  # the samples were made on another CPU


def add_video(stored):
    shutil.copy(sample_clip("carphone_distorted.mp4"), stored / "videos/new.mp4")


def rows_of_carphone(output):
    return [row for row in answers(output) if row["video_id"] == "carphone.mp4"]
