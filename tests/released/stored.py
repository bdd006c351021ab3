"""A working copy of what a release stored."""

import shutil
from pathlib import Path

import pytest

from grounding.video.samples import sample_clip
from tests.jobs import answers

V1, V2 = (Path(__file__).with_name(name) for name in ("v1", "v2"))
DEFAULT_JOB = ("run", "videos", "-q", "a man in a suit", "-q", "an elephant", "--preset", "fast")


def working_copy(samples, folder):
    """With the bundle unpacked, and the one video that the samples were made from."""
    shutil.copytree(samples, folder)
    shutil.unpack_archive(folder / "bundle.zip", folder / "bundle")
    (folder / "videos").mkdir()
    shutil.copy(sample_clip("carphone_pristine.mp4"), folder / "videos/carphone.mp4")
    return folder


def add_video(stored):
    shutil.copy(sample_clip("carphone_distorted.mp4"), stored / "videos/new.mp4")


def rows_of_carphone(output):
    return [row for row in answers(output) if row["video_id"] == "carphone.mp4"]


def assert_same_answers(new_rows, old_rows):
    """But for the last digits, which differ between CPUs."""
    for new, old in zip(new_rows, old_rows, strict=True):
        assert new | {"score": 0, "boxes": []} == old | {"score": 0, "boxes": []}
        assert new["score"] == pytest.approx(old["score"], abs=1e-4)
        assert new["boxes"] == [pytest.approx(box, abs=1e-3) for box in old["boxes"]]
