"""`grounding.run_job` from a program that has its own use for Ray."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import grounding
from tests.commands import SENTENCES, answers, is_gone, needs_namespace, tiny_bundle, wait_until
from tests.gate import Gate

PROGRAM = """
import logging, sys, ray, grounding
logging.basicConfig(level="INFO", stream=sys.stdout, format="%(name)s %(message)s")
source, output, model, *sentences = sys.argv[1:]
options = {"model": model, "preset": "fast", "threshold": 0, "limit": 2}
print(grounding.run_job(source, sentences, output=output, **options))
print("connected:", ray.is_initialized())
"""
# A network interface that is not loopback, in a namespace of its own with no way out.
WITH_AN_ADDRESS = (
    "ip link set lo up && ip link add v0 type veth peer name v1 && ip link set v0 up && "
    "ip link set v1 up && ip address add 192.0.2.1/24 dev v0 && ip route add default dev v0 && "
    'exec "$@"'
)


def program(archive, output, gate, wrapper=()):
    """Returns once its job is under way, and held by the gate."""
    command = [*wrapper, sys.executable, "-c", PROGRAM, archive, output, tiny_bundle(), *SENTENCES]
    caller = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=gate.environment)
    gate.wait_for()
    return caller


@needs_namespace
@pytest.mark.skipif(not shutil.which("ip"), reason="needs iproute2")
@pytest.mark.slow
def test_the_job_listens_on_loopback_alone_though_the_caller_imported_ray(
    undisturbed, archive, tmp_path
):
    wrapper = ["unshare", "--net", "sh", "-c", WITH_AN_ADDRESS, "sh"]
    caller = program(archive, tmp_path / "out", gate := Gate(tmp_path), wrapper)
    # The second column is the local address, and 0A in the fourth means listening.
    sockets = [
        line.split()
        for table in ("tcp", "tcp6")
        for line in Path(f"/proc/{caller.pid}/net/{table}").read_text().splitlines()
    ]
    listening = {row[1].partition(":")[0] for row in sockets if row[3] == "0A"}
    gate.open()
    printed, _ = caller.communicate(timeout=300)
    assert listening
    assert listening <= {"0100007F", f"{'0' * 16}FFFF00000100007F", f"{'0' * 24}01000000"}
    assert "ok=2, partial=0, failed=0, processed=2" in printed
    assert "grounding.jobs.coordinator cam0/00.mp4: ok" in printed
    assert "connected: False" in printed
    assert answers(tmp_path / "out") == answers(undisturbed)[:4]


@pytest.mark.slow
def test_the_job_stops_when_its_caller_is_killed(archive, tmp_path):
    caller = program(archive, tmp_path / "out", Gate(tmp_path))
    family = psutil.Process(caller.pid).children(recursive=True)
    os.kill(caller.pid, signal.SIGKILL)
    caller.wait()
    wait_until(lambda: all(map(is_gone, family)), 30)
    assert '"state": "interrupted"' in (tmp_path / "out/lease.json").read_text()


def test_wrong_input_reaches_the_caller_as_such(tmp_path):
    with pytest.raises(grounding.InputError, match="nowhere does not exist"):
        grounding.run_job(tmp_path / "nowhere", "a cat", output=tmp_path / "out")
