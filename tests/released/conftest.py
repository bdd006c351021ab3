import shutil

import pytest


@pytest.fixture
def stored(samples, tmp_path, monkeypatch):
    """The working directory is a copy of a release's samples, with their one video."""
    from grounding.video.samples import sample_clip

    folder = shutil.copytree(samples, tmp_path / "stored")
    shutil.unpack_archive(folder / "bundle.zip", folder / "bundle")
    (folder / "videos").mkdir()
    shutil.copy(sample_clip("carphone_pristine.mp4"), folder / "videos/carphone.mp4")
    monkeypatch.chdir(folder)
    return folder
