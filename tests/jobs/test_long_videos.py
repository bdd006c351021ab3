"""A long video is shared and resumed by segments, and gives the rows of one worker."""

import signal

import pytest

import grounding
from grounding.io.storage import Location
from tests.commands import (
    actors,
    answers,
    finish,
    is_gone,
    job_command,
    metric,
    run,
    spec_file,
    start,
    video_rows,
    wait_until,
)
from tests.gate import Gate


def kill_midway(command, folder, gate):
    """Returns how many segments it had committed."""

    def committed():
        return sum(info.base_name.startswith("segment-") for info in folder.entries(recursive=True))

    job = start(*command, env=gate.environment)
    gate.let_through(2)  # one plans the segments, and the other decodes one
    wait_until(committed)
    family = actors(job, "DecodeActor")
    job.send_signal(signal.SIGKILL)
    finish(job, -9)
    wait_until(lambda: all(map(is_gone, family)), 30)
    return committed()


@pytest.mark.slow
def test_a_killed_job_resumes_inside_its_video_and_leaves_no_segments(long_video, tmp_path):
    (video, expected), output = long_video, tmp_path / "out"
    command = [*job_command(video, output), "--job", spec_file(tmp_path, "segment_s: 12")]
    committed = kill_midway(command, Location.parse(output), Gate(tmp_path))
    assert 0 < committed < 4
    run(*command)
    assert answers(output) == expected
    assert video_rows(output)["long.mp4"]["frame_count"] == 1250
    assert metric(output, "decoded_segments_total") == 4 - committed
    assert not (output / ".segments").exists()


@pytest.mark.slow
def test_segments_resume_in_object_storage_and_fill_the_index(long_video, s3, tmp_path):
    (video, expected), root = long_video, Location.parse(f"{s3}/long")
    (root / "long.mp4").write(video.read_bytes())
    command = [
        *job_command(root / "long.mp4", root / "out"),
        "--job",
        spec_file(tmp_path, "segment_s: 12"),
    ]
    # The gate sees only local files, so the run that is killed reads the video from the disk.
    local = [video if part == command[1] else part for part in command]
    committed = kill_midway(local, root / "out", Gate(tmp_path))
    run(*local)
    assert answers(grounding.load_results(str(root / "out"))) == expected
    counted = f'decoded_segments_total{{decoder="pyav"}} {4.0 - committed}'
    assert counted in (root / "out/metrics.prom").read().decode()
    assert ".segments" not in (root / "out").names()

    command += ["--index", root / "index"]
    run(*command, "-o", tmp_path / "indexing")
    assert "Indexed:  about 100%" in run(*command, "-o", tmp_path / "indexed", "--dry-run")
    run(*command, "-o", tmp_path / "indexed")
    assert answers(tmp_path / "indexed") == answers(tmp_path / "indexing") == expected
    assert metric(tmp_path / "indexed", "detected_frames_total") == 0
