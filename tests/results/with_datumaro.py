"""Datumaro pins its own NumPy and pandas, so it is installed into an environment of its own.

That needs the network, so `make test-install` runs this file, and the other tests pass it by.
"""

import json
import subprocess
import sys
import venv

import pytest

from tests.exports import HITS, box_at, export, make_job, sampled
from tests.isolated import isolated

LOAD = """
import json, sys
import datumaro
seen = {}
for path in sys.argv[1:]:
    (form,) = datumaro.Environment().detect_dataset(path)
    data = datumaro.Dataset.import_from(path, form)
    names = data.categories()[datumaro.AnnotationType.label]
    seen[path] = form, all(item.media.has_data for item in data), [
        (names[box.label].name, box.points[0], box.attributes.get("occluded", False))
        for item in data for box in item.annotations if not box.attributes.get("outside")
    ]
print(json.dumps(seen))
"""


def test_datumaro_recognises_and_loads_the_exports(tmp_path):
    job = make_job(tmp_path)
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    install = [
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "-q",
        "datumaro==1.13.12",
    ]
    subprocess.run([*install, "protobuf"], check=True)  # its detection imports that
    forms = {"coco": "coco_instances", "mot": "mot_seq", "cvat": "cvat", "project/a.xml": "cvat"}
    paths = [export(job, form.partition("_")[0], tmp_path / name) for name, form in forms.items()]
    paths[-1] = paths[-1].parent
    printed = subprocess.run(
        isolated([python, "-c", LOAD, *paths]), stdout=subprocess.PIPE, check=True
    )
    lefts = [box_at(t)[0] for video, _, _, *span_s in HITS for _, t in sampled(video, *span_s)]
    for form, (found, has_pictures, boxes) in zip(
        forms.values(), json.loads(printed.stdout).values(), strict=True
    ):
        assert (found, has_pictures) == (form, form != "cvat")
        assert sorted(left for _, left, _ in boxes) == pytest.approx(sorted(lefts))
        assert sum(name == "a cat" for name, _, _ in boxes) == 10
        assert not any(is_occluded for _, _, is_occluded in boxes)
