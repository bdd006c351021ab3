"""What holds for the samples of every release."""

import json
import re
import zipfile

import pytest

import grounding
from tests.released.interface import interface
from tests.released.stored import V1, V2, V3

pytestmark = pytest.mark.parametrize("samples", [V1, V2, V3], ids=lambda folder: folder.name)


@pytest.fixture(scope="module")
def present(undisturbed):
    return interface(undisturbed)


def test_no_name_flag_column_or_metric_is_gone_or_changed(samples, present):
    released = json.loads((samples / "interface.json").read_text())
    assert [item for part in released for item in released[part] if item not in present[part]] == []


def test_the_samples_hold_no_path_of_the_machine_that_made_them(samples):
    with zipfile.ZipFile(samples / "bundle.zip") as bundle:
        contents = [bundle.read(name) for name in bundle.namelist()]
    contents += [file.read_bytes() for file in samples.rglob("*") if file.is_file()]
    assert not re.findall(rb"/(?:home|root|tmp|work|Users|site-packages)/", b"".join(contents))
    videos = grounding.load_videos(samples / "output")
    assert videos["video"].to_pylist() == ["/stored/videos/carphone.mp4"]
