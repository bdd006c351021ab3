"""Jobs on a node that declares a GPU which it lacks."""

import json
import shutil
import subprocess
import sys

import pytest

from grounding.engines.devices import cuda_problem
from tests.commands import answers, job_command, metric, run, spec_file, video_rows
from tests.footage import real_frames, write_video

pytestmark = pytest.mark.skipif(not cuda_problem(), reason="is about machines with no GPU")


@pytest.mark.slow
def test_what_the_card_cannot_decode_goes_to_the_cpu_aloud_and_harms_no_neighbour(
    undisturbed, archive, tmp_path
):
    source, output = tmp_path / "videos", tmp_path / "out"
    shutil.copytree(archive / "cam0", source / "cam0")
    write_video(source / "hevc.mp4", real_frames()[:10], codec="libx265")
    write_video(source / "errs.mp4", real_frames()[:100])
    (source / "empty.mp4").touch()
    write_video(source / "z-poison.mp4", real_frames()[:10])
    for number in range(16):  # these are still waiting when the poison kills the process
        write_video(source / f"zz{number}.mp4", real_frames()[:1])
    spec = spec_file(tmp_path, "engine: onnx-cpu\nattempts: 1\npools: {use_gpus: true}")
    command = [*job_command(source, output), "--job", spec, "--decoder", "nvdec"]
    job = subprocess.run(
        [sys.executable, "-m", "tests.jobs.with_card", *map(str, command)],
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert job.returncode == 3, job.stderr
    codes = {
        name: row["error_code"] for name, row in video_rows(output).items() if row["error_code"]
    }
    assert codes == {"empty.mp4": "empty_file"}
    for name in ("hevc.mp4", "errs.mp4", "z-poison.mp4"):
        assert f"{name} is decoded on the CPU" in job.stderr
    ours, theirs = (
        [r for r in answers(o) if "cam0" in r["video_id"]] for o in (output, undisturbed)
    )
    assert ours == theirs
    assert metric(output, "decoded_segments_total", decoder="nvdec") > 0
    assert json.loads((output / "job.json").read_text())["decoders"].keys() == {"nvdec", "pyav"}


@pytest.mark.slow
def test_an_actor_that_reserved_a_gpu_never_settles_for_the_cpu(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"GPU": 1}')
    command = job_command(archive / "cam0/02.mp4", tmp_path / "out")
    insists = spec_file(tmp_path, "pools: {use_gpus: true}")
    assert "no engine works on the GPU" in run(*command, "--job", insists, status=2)
    assert "the job goes on with CPUs" in run(*command)


def test_nvdec_asked_for_by_name_is_refused_where_there_is_none(archive, tmp_path):
    command = [*job_command(archive, tmp_path / "out"), "--decoder", "nvdec"]
    assert "needs the models to run on a GPU" in run(*command, status=2)
