"""No command deletes or overwrites a file that it did not write, and each replaces its own."""

import json
import shutil

import pytest
from PIL import Image

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.labels.reading import BadRecords
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.model import STGRN
from grounding.training.config import Schedule
from grounding.training.export.destination import require_bundle_or_nothing
from grounding.training.loop import Trainer, TrainingData
from tests.commands import job_command, run, video_rows


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_job_whose_output_is_its_source_folder_harms_and_skips_nothing(
    undisturbed, filled_index, archive, tmp_path
):
    for folder in ("clips", "pictures"):
        (tmp_path / folder).mkdir()
    shutil.copy(archive / "cam1/01.mp4", tmp_path / "clips/a.mp4")
    for name in ("01-intro.jpg", *(f"0{rank}-a-man-in-a-suit.jpg" for rank in (1, 2, 7))):
        Image.new("RGB", (960, 600), "white").save(tmp_path / "pictures" / name)
    for name in (".draft.tmp", ".lock", "report.html"):
        (tmp_path / name).write_text("mine")
    mine = contents(tmp_path)
    command = [*job_command(tmp_path, tmp_path), "--index", filled_index]

    assert "02-a-man-in-a-suit.jpg exists and was not written by" in run(*command)
    assert "report.html exists" in run("report", tmp_path, status=2)
    clip = tmp_path / run("render", tmp_path, "--limit", 1).split()[0]
    run("render", tmp_path, "--limit", 1)
    (tmp_path / "tubes/part-mine.parquet").write_text("mine")
    stale = shutil.copy(
        next((undisturbed / "pictures").iterdir()), tmp_path / "pictures/09-a-man-in-a-suit.jpg"
    )
    assert "the 1 clips that `render` wrote" in run(*command)
    assert list(video_rows(tmp_path)) == ["clips/a.mp4"]
    assert mine.items() <= contents(tmp_path).items()
    assert (tmp_path / "tubes/part-mine.parquet").exists()
    assert not stale.exists()

    shutil.copy(archive / "cam1/01.mp4", clip)
    assert "was not written by" in run("render", tmp_path, "--limit", 1, status=1)
    assert clip.read_bytes() == (archive / "cam1/01.mp4").read_bytes()


@pytest.mark.parametrize("name", ["job.json", "metrics.prom"])
def test_an_output_with_a_users_file_under_a_jobs_name_is_refused(archive, tmp_path, name):
    (tmp_path / name).write_text('{"format_version": 1, "sources": "videos"}')
    mine = contents(tmp_path)
    assert f"{name} exists and was not written by" in run(*job_command(archive, tmp_path), status=2)
    assert contents(tmp_path) == mine


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "mot", "a.html", "queries"])
def test_a_named_file_is_replaced_only_if_grounding_wrote_it(undisturbed, tmp_path, name):
    labels, file = tmp_path / "labels.jsonl", tmp_path / name
    label = {"id": "1", "sentence": 'a "cat"', "video": "a.mp4", "start_s": 0, "end_s": 2}
    labels.write_text(json.dumps(label | {"span_s": None}) + "\n")
    command = {
        "mot": ["results", undisturbed, "--format", "mot", "-o"],
        "a.html": ["report", undisturbed, "--limit", 1, "-o"],
        "queries": ["evaluate", "--answers", labels, "--write-queries"],
    }.get(name, ["results", undisturbed, "-o"])
    for _ in range(2):
        run(*command, file)
    shutil.copy(labels, next(file.rglob("*.txt")) if name == "mot" else file)
    mine = contents(tmp_path)
    assert "was not written by grounding" in run(*command, file, status=2)
    assert contents(tmp_path) == mine


@pytest.mark.parametrize("remote", [False, True])
def test_export_does_not_take_a_users_manifest_for_a_bundle(bundle, remote, tmp_path, request):
    place = Location.parse(f"{request.getfixturevalue('s3')}/mine" if remote else tmp_path)
    (place / "manifest.json").write(b'{"files": ["tokenizer.json"]}')
    (place / "tokenizer.json").write(b"{}")
    with pytest.raises(InputError, match="more than a bundle"):
        require_bundle_or_nothing(place)
    (place / "manifest.json").write((bundle.folder / "manifest.json").read_bytes())
    require_bundle_or_nothing(place)


@pytest.mark.parametrize("name", ["best.safetensors", "last.safetensors", "state.safetensors"])
def test_training_refuses_a_folder_that_holds_anothers_weights(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        Trainer(STGRN(ModelConfig()), TrainingData([], [], []), Schedule(), tmp_path, signature="")
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_the_list_of_bad_records_does_not_replace_a_users_file(tmp_path):
    (tmp_path / "bad.txt").write_text("mine")
    BadRecords([f"line {n}" for n in range(20)]).report(Location.parse(tmp_path / "bad.txt"))
    assert (tmp_path / "bad.txt").read_text() == "mine"
