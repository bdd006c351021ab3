"""Each fault must end in the rows of an undisturbed run."""

import contextlib
import json
import os
import shutil
import signal
import subprocess

import psutil
import pyarrow.parquet as pq
import pytest

from grounding.jobs.actors.messages import Failure
from grounding.jobs.retries import RetryPolicy
from grounding.video.finding import find_videos
from tests.commands import (
    actors,
    answers,
    finish,
    is_gone,
    job_command,
    run,
    spec_file,
    start,
    video_rows,
    wait_until,
)
from tests.footage import real_frames, write_video
from tests.gate import Gate


def hold_midway(command, output, folder, **options):
    """Start a job, and return it with its gate once it has committed two more videos."""

    def committed():
        return sum(pq.read_metadata(part).num_rows for part in output.glob("videos/part-*"))

    gate, before = Gate(folder), committed()
    job = start(*command, env=gate.environment, **options)
    gate.let_through(2)
    wait_until(lambda: committed() == before + 2)
    return job, gate


def state(output):
    return json.loads(run("status", output, "--json"))["state"]


def test_a_job_that_is_killed_interrupted_and_terminated_resumes_whole(
    undisturbed, archive, tmp_path
):
    output, kept = tmp_path / "out", {}
    command = [*job_command(archive, output), "--job", spec_file(tmp_path, "")]
    for number, status, word in (
        (signal.SIGKILL, -9, "dead"),
        (signal.SIGINT, 130, "interrupted"),
        (signal.SIGTERM, 143, "interrupted"),
    ):
        job, _ = hold_midway(command, output, tmp_path, start_new_session=True)
        family = psutil.Process(job.pid).children(recursive=True)
        if number == signal.SIGKILL:
            # Only the actors: one of Ray's own agents takes a minute to give up.
            family = actors(job, "ModelActor") + actors(job, "DecodeActor")
            job.send_signal(signal.SIGSTOP)  # it holds the lease for as long as the checks take
            assert "is busy" in run(*command, status=2)
            assert state(output) == "running"
        (os.killpg if number == signal.SIGINT else os.kill)(job.pid, number)
        finish(job, status)
        patience_s = 30 if number == signal.SIGKILL else 5
        wait_until(lambda family=family: all(map(is_gone, family)), patience_s)
        assert state(output) == word
        assert kept.items() <= video_rows(output).items()
        kept = video_rows(output)
    assert f"{12 - len(kept)} in this run" in run(*command)
    assert kept.items() <= video_rows(output).items()
    assert answers(output) == answers(undisturbed)
    assert state(output) == "finished"


@pytest.mark.slow
def test_killed_actors_are_replaced_even_on_one_cpu(undisturbed, archive, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 1}')
    command = [*job_command(archive, tmp_path / "out"), "--job", spec_file(tmp_path, "")]
    job, gate = hold_midway(command, tmp_path / "out", tmp_path)
    for name in ("ModelActor", "DecodeActor", "LinkActor", "SelectActor"):
        actors(job, name)[0].kill()
    gate.open()
    finish(job)
    assert answers(tmp_path / "out") == answers(undisturbed)
    assert (
        'grounding_actor_restarts_total{stage="model"} 1.0'
        in (tmp_path / "out/metrics.prom").read_text()
    )


@pytest.mark.slow
def test_a_model_actor_that_hangs_is_replaced(undisturbed, archive, tmp_path):
    spec = spec_file(tmp_path, "worker_timeout_s: 10")
    command = [*job_command(archive, tmp_path / "out"), "--job", spec]
    job, gate = hold_midway(command, tmp_path / "out", tmp_path)
    hung = actors(job, "ModelActor")[0]
    hung.suspend()
    gate.open()
    try:
        assert "a model actor gave no answer for 10 s" in finish(job)
        wait_until(lambda: is_gone(hung), 10)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            hung.kill()
    assert answers(tmp_path / "out") == answers(undisturbed)


@pytest.mark.slow
def test_files_that_crash_or_hang_the_decoder_fail_alone(undisturbed, archive, tmp_path):
    poison, pipe, output = (
        write_video(tmp_path / "a.mp4", real_frames()[:10]),
        tmp_path / "b.mp4",
        tmp_path / "out",
    )
    os.mkfifo(pipe)  # opening it blocks for ever
    spec = spec_file(tmp_path, "attempts: 2\ndecode_timeout_s: 4")
    gate = Gate(tmp_path, poison)
    job = start(*job_command(archive, output), poison, pipe, "--job", spec, env=gate.environment)
    for _ in range(2):
        gate.signal_next(signal.SIGSEGV)
    finish(job, 3)
    codes = {
        name: row["error_code"] for name, row in video_rows(output).items() if row["error_code"]
    }
    assert codes == {"a.mp4": "decoder_crashed", "b.mp4": "decoder_timeout"}
    assert answers(output) == answers(undisturbed)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if (
        not shutil.which("mount")
        or subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=4m", "none", disk], capture_output=True
        ).returncode
    ):
        pytest.skip("needs the right to mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.slow
def test_an_unplugged_source_and_a_full_disk_stop_the_job_and_lose_nothing(
    undisturbed, filled_index, archive, small_disk, tmp_path
):
    source, output, spec = (
        shutil.copytree(archive, tmp_path / "source"),
        small_disk / "out",
        spec_file(tmp_path, ""),
    )
    job, gate = hold_midway([*job_command(source, output), "--job", spec], output, tmp_path)
    source = source.rename(tmp_path / "elsewhere")
    gate.open()
    assert "can no longer be read" in finish(job, 1)

    job, gate = hold_midway([*job_command(source, output), "--job", spec], output, tmp_path)
    with contextlib.suppress(OSError):
        (small_disk / "filler").write_bytes(bytes(5 << 20))
    gate.open()
    assert "No space left on device" in finish(job, 1)
    assert {row["status"] for row in video_rows(output).values()} == {"ok"}

    (small_disk / "filler").unlink()
    run(*job_command(source, output), "--index", filled_index)
    assert answers(output) == answers(undisturbed)


def test_a_ray_that_cannot_start_is_named_as_the_cause(archive, tmp_path):
    too_long_for_a_socket = os.environ | {"RAY_TMPDIR": str(tmp_path / ("a" * 110))}
    printed = run(*job_command(archive, tmp_path / "out"), status=1, env=too_long_for_a_socket)
    assert "Ray did not start" in printed
    assert "path length" in printed


def test_a_lost_node_never_counts_against_a_video(archive):
    policy, video, crash = (
        RetryPolicy(attempts=2),
        find_videos([str(archive)]).videos[0],
        Failure("crash", "died"),
    )
    assert (
        policy.on_failure(video, crash, {"a"}, {"a", "b"}) is None
    )  # its node's death is not known yet
    assert policy.on_failure(video, crash, {"a"}, {"b"}) is None
    assert policy.on_failure(video, crash, {"b"}, {"b"}) is None
    assert policy.on_failure(video, crash, {"b"}, {"b"}).video["error_code"] == "decoder_crashed"
