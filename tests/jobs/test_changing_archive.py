"""Real jobs with an index, on an archive that is written to under them."""

import json
import os
import shutil

import pytest

import grounding
from grounding.video.content import sample_hash
from tests.commands import (
    answers,
    answers_without_ray,
    finish,
    job_command,
    metric,
    run,
    spec_file,
    start,
)
from tests.footage import real_frames, write_video
from tests.gate import Gate

ODD_NAME, LONG_NAME = os.fsdecode(b"caf\xe9.avi"), "n" * 251 + ".avi"


def samples_of(path):
    with path.open("rb") as file:
        return sample_hash(file)


@pytest.mark.slow
def test_no_video_gets_the_answers_of_other_content(tmp_path):
    archive, output = tmp_path / os.fsdecode(b"archiv\xe9"), tmp_path / os.fsdecode(b"r\xe9sultat")
    frames, raw = real_frames(), {"codec": "rawvideo", "rate": 5}
    first = write_video(archive / "0-overwritten.avi", [frames[40]] * 10, **raw)
    other = write_video(tmp_path / "other.avi", [frames[110]] * 10, **raw)
    shutil.copy(first, tmp_path / "original.avi")
    twins = [[frames[30]] * 40, [frames[30]] * 2 + [frames[120]] * 3 + [frames[30]] * 35]
    for name, pictures in zip((ODD_NAME, LONG_NAME), twins, strict=True):
        write_video(tmp_path / "twin.avi", pictures, **raw).rename(archive / name)
    assert samples_of(archive / ODD_NAME) == samples_of(archive / LONG_NAME)
    shutil.copy(archive / LONG_NAME, archive / "z-deleted.avi")
    flags = [
        "--index",
        tmp_path / "index",
        "--job",
        spec_file(tmp_path, "pools: {decode: {max: 1}}"),
    ]

    gate = Gate(tmp_path, "*/index/hashes/*.tmp")
    job = start(*job_command(archive, output), *flags, env=gate.environment)
    gate.wait_for()  # the first video has been hashed, and is not yet decoded
    with first.open("r+b") as file:
        file.write(other.read_bytes())
    (archive / "z-deleted.avi").unlink()
    gate.open()
    printed = finish(job)
    assert "3 ok, 0 partial, 0 failed (3 in this run), 1 gone" in printed
    assert metric(output, "retries_total", cause="storage") == 1

    shutil.copy(tmp_path / "original.avi", archive)
    (archive / LONG_NAME).rename(archive / "renamed.avi")
    assert "(1 in this run)" in run(*job_command(archive, output), *flags)
    assert set(grounding.load_videos(output)["video_id"].to_pylist()) == {
        first.name,
        "caf\\xe9.avi",
        "renamed.avi",
        "original.avi",
    }
    expected = [row for path in sorted(archive.iterdir()) for row in answers_without_ray(path)]
    assert answers(grounding.load_results(output)) == expected
    assert len(list((output / "tubes").iterdir())) == 2  # merged, beside the empty part

    wanted = ["--video", ODD_NAME, "--min-score", 0, "--limit", 1]
    assert (
        json.loads(run("results", output, *wanted, "--format", "jsonl"))["video_id"]
        == "caf\\xe9.avi"
    )
    assert run("render", output, *wanted).split()[0].endswith(".mp4")
    run("report", output, "--limit", 2)
    assert "data:video/mp4" in (output / "report.html").read_text()
