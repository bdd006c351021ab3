"""Running the real command, and comparing what it leaves."""

import atexit
import contextlib
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.forked import can_fork, run_forked
from tests.isolated import FLAG

SENTENCES = ("a man in a suit", "who is riding the bicycle?")
_ANSWER = "video_id query_id sentence rank score found start_s end_s boxes parts".split()
needs_namespace = pytest.mark.skipif(
    not os.environ.get(FLAG), reason="runs only in a network namespace, under make"
)


@cache
def tiny_bundle():
    """A bundle with seeded weights. Its answers mean nothing, but they depend on the pixels."""
    folder = tempfile.mkdtemp(prefix="tiny-bundle-")
    atexit.register(shutil.rmtree, folder)
    shutil.unpack_archive(Path(__file__).parent / "released/v2/bundle.zip", folder)
    return Path(folder)


def job_command(source, output, *, real_models=False):
    # The tiny bundle is sure of nothing, so it has hits only at a threshold of 0.
    model = [] if real_models else ["--model", tiny_bundle(), "--threshold", 0]
    sentences = [part for sentence in SENTENCES for part in ("-q", sentence)]
    return ["run", source, "-o", output, "--preset", "fast", *model, *sentences]


def answers_without_ray(video):
    """What `job_command` must give for this video."""
    import grounding

    options = {"preset": "fast", "model": str(tiny_bundle()), "threshold": 0}
    return answers(grounding.ground(video, SENTENCES, **options))


def start(*arguments, wrapper=(), **options):
    command = [*wrapper, sys.executable, "-m", "grounding", *map(str, arguments)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )


def finish(process, status=0):
    try:
        printed, _ = process.communicate(timeout=400)
    finally:
        process.kill()
    return checked(printed, process.returncode, status)


def run(*arguments, status=0, **options):
    """What the command printed. Give `env` where it must import everything anew."""
    if options.keys() <= {"cwd"} and can_fork():
        return checked(*run_forked(list(map(str, arguments)), **options), status)
    return finish(start(*arguments, **options), status)


def checked(printed, status, expected_status):
    assert status == expected_status, printed
    assert "Traceback" not in printed, printed
    return printed


def spec_file(folder, text):
    file = folder / "job.yaml"
    file.write_text(f"commit_every_s: 0.2\n{text}\n")
    return file


def answers(tubes):
    """Rows in a fixed order, without the columns that say which file they are of.

    Those of earlier releases get empty parts.
    """
    table = tubes if hasattr(tubes, "to_pylist") else pq.read_table(tubes / "tubes")
    table = table.drop_columns([n for n in table.column_names if n not in _ANSWER])
    return sorted(
        ({"parts": []} | row for row in table.to_pylist()),
        key=lambda r: (r["video_id"], r["query_id"], r["rank"]),
    )


def assert_same_answers(got, expected, score_within=1e-5):
    assert len(got) == len(expected) > 0, (got, expected)
    for new, old in zip(got, expected, strict=True):
        score = pytest.approx(old["score"], abs=score_within)
        boxes = [pytest.approx(box, abs=1e-3) for box in old["boxes"]]
        # Earlier releases stored no parts to compare with.
        parts = [pytest.approx(part, abs=score_within) for part in old["parts"]] or new["parts"]
        assert new == old | {"score": score, "boxes": boxes, "parts": parts}, (new, old)


def video_rows(output):
    rows = pq.read_table(output / "videos").to_pylist()
    assert len({row["video_id"] for row in rows}) == len(rows)
    return {row["video_id"]: row for row in rows}


def metric(output, name, **labels):
    families = text_string_to_metric_families((output / "metrics.prom").read_text())
    return sum(
        s.value
        for f in families
        for s in f.samples
        if s.name == f"grounding_{name}" and labels.items() <= s.labels.items()
    )


def actors(process, name):
    found = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with contextlib.suppress(psutil.Error):
            found += [child] if f"ray::{name}" in " ".join(child.cmdline()) else []
    return found


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition, timeout_s=180):
    deadline = time.monotonic() + timeout_s
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if result := condition():
                return result
        time.sleep(0.05)
    raise AssertionError(f"not so within {timeout_s} s")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
