"""A real Ray of several nodes, on loopback, with declared GPUs and token authentication."""

import json
import os
import re
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil
import pytest

from tests.commands import (
    SENTENCES,
    answers,
    free_port,
    needs_namespace,
    run,
    spec_file,
    tiny_bundle,
    video_rows,
    wait_until,
)
from tests.gate import Gate


class Cluster:
    def __init__(self, folder, held):
        self.folder, self.nodes, self.port, dashboard = folder, [], free_port(), free_port()
        self.gate = Gate(folder, held)
        self.url = f"http://127.0.0.1:{dashboard}"
        (folder / "ray_bootstrap_config.yaml").write_text(
            "{}"
        )  # or Ray asks cloud metadata addresses
        self._head = [
            "--head",
            f"--port={self.port}",
            f"--dashboard-port={dashboard}",
            "--num-cpus=0",
            f"--ray-client-server-port={free_port()}",
        ]

    def start(self):
        from grounding.io.files import cache_folder

        self._start(self._head, cache_folder())
        wait_until(lambda: urllib.request.urlopen(f"{self.url}/api/gcs_healthz"))

    def add_gpu_node(self):
        flags = [f"--address=127.0.0.1:{self.port}", "--num-cpus=1", "--num-gpus=1"]
        return self._start(flags, self.folder / f"cache{len(self.nodes)}")

    def kill(self, node):
        if node.poll() is None:
            for process in [*psutil.Process(node.pid).children(recursive=True), node]:
                try:
                    process.send_signal(signal.SIGKILL)
                except psutil.NoSuchProcess:
                    continue
            node.wait()

    def _start(self, flags, cache):
        programs = Path(sys.executable).parent
        environment = self.gate.environment | {
            "HOME": str(self.folder),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "GROUNDING_CACHE": str(cache),
            "PYTHONUNBUFFERED": "1",
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
        }
        command = [
            programs / "ray",
            "start",
            "--block",
            "--node-ip-address=127.0.0.1",
            "--object-store-memory=1000000000",
            "--min-worker-port=0",
            "--max-worker-port=0",
            "--dashboard-agent-listen-port=0",  # another test's job may hold the usual one
            *flags,
        ]
        log = self.folder / f"node{len(self.nodes)}.log"
        with log.open("w") as file:
            self.nodes.append(subprocess.Popen(command, env=environment, stdout=file))
        # Two nodes that start together on one machine can pick the same socket.
        wait_until(lambda: "Ray runtime started" in log.read_text())
        return self.nodes[-1]


def values(port, pattern):
    page = urllib.request.urlopen(f"http://127.0.0.1:{port}").read().decode()
    return [float(value) for value in re.findall(rf"^grounding_{pattern}.* (\S+)", page, re.M)]


@pytest.fixture
def cluster(archive, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "a-token-for-this-test")
    # The gate holds every video that a test has made, but not the clip that NVDEC is tried on.
    cluster = Cluster(tmp_path, archive.parent / "*.mp4")
    try:
        cluster.start()
        yield cluster
    finally:
        for node in cluster.nodes:
            cluster.kill(node)


@pytest.fixture
def tokenless(tmp_path):
    kept = {name: value for name, value in os.environ.items() if "RAY_AUTH" not in name}
    return kept | {"HOME": str(tmp_path / "home")}


def test_a_cluster_that_is_not_there_is_not_said_to_want_a_token(tokenless):
    address = f"http://127.0.0.1:{free_port()}"
    assert "cannot reach" in run("jobs", "list", "--address", address, status=2, env=tokenless)


@pytest.mark.slow
@needs_namespace
def test_a_submitted_job_uses_nodes_that_join_and_outlives_one_that_is_lost(
    cluster, archive, undisturbed, tokenless, tmp_path
):
    first, output, port, at = (
        cluster.add_gpu_node(),
        tmp_path / "out",
        free_port(),
        ("--address", cluster.url),
    )
    (tmp_path / "queries.txt").write_text("\n".join(SENTENCES))
    settings = (
        "engine: onnx-cpu\npreset: fast\nattempts: 1\npools: {use_gpus: true, decode: {max: 2}}"
    )
    settings += f"\nmetrics_port: {port}\nmodel: {tiny_bundle()}\nthreshold: 0"
    spec = spec_file(
        tmp_path,
        f"sources: {archive}\noutput: {output}\nqueries: {tmp_path}/queries.txt\n{settings}",
    )
    for environment in (tokenless, tokenless | {"RAY_AUTH_TOKEN": "wrong"}):
        assert "refused the token" in run("submit", spec, *at, status=2, env=environment)
    job = run("submit", spec, *at).split()[-1]

    cluster.gate.let_through(2)
    wait_until(lambda: list(output.glob("videos/part-2*")))
    wait_until(lambda: any(values(port, 'actor_busy_seconds_total.*stage="model"')))
    cluster.kill(first)
    cluster.gate.open()
    assert values(port, "videos_remaining") != [0]
    cluster.add_gpu_node()
    wait_until((output / "metrics.prom").exists)
    assert answers(output) == answers(undisturbed)
    lines = (output / "metrics.prom").read_text().splitlines()
    assert (
        sum(
            line.startswith("grounding_actor_busy")
            and 'stage="model"' in line
            and "lost" not in line
            for line in lines
        )
        == 2
    )

    wait_until(lambda: "succeeded" in run("jobs", "list", *at))
    assert "12 ok" in run("jobs", "logs", job, *at)
    assert "already ended" in run("jobs", "stop", job, *at)

    index = tmp_path / "index"
    spec = spec_file(tmp_path, f"sources: {archive}/cam1/01.mp4\nindex: {index}\n{settings}")
    run("submit", spec, *at)
    wait_until((index / "indexing/metrics.prom").exists)
    search = ["search", "--index", index, "--model", tiny_bundle()]
    assert "1 hit from" in run(*search, "-q", SENTENCES[0], "--top-k", 1, "--threshold", 0)


@pytest.mark.slow
@needs_namespace
def test_a_node_that_joins_works_beside_the_first_and_a_stopped_job_commits(
    cluster, archive, tmp_path
):
    cluster.add_gpu_node()
    output, port, at = tmp_path / "out", free_port(), ("--address", cluster.url)
    (tmp_path / "many").mkdir()
    for number in range(1000):
        os.link(archive / "cam0/00.mp4", tmp_path / f"many/{number}.mp4")
    spec = tmp_path / "job.yaml"
    spec.write_text(
        f"sources: {tmp_path}/many\noutput: {output}\nsentences: a man\npreset: fast\n"
        f"engine: onnx-cpu\ncommit_every_s: 3600\nmetrics_port: {port}\npools: {{use_gpus: true}}\n"
        f"model: {tiny_bundle()}"
    )
    job = run("submit", spec, *at).split()[-1]

    def nodes_detecting():
        return sum(s > 0 for s in values(port, 'actor_busy_seconds_total.*stage="model"'))

    cluster.gate.let_through()
    wait_until(lambda: nodes_detecting() == 1)
    cluster.add_gpu_node()
    wait_until(lambda: cluster.gate.let_through() or nodes_detecting() == 2)
    assert values(port, 'actors.*stage="model"') == [1, 1]

    (done,) = wait_until(lambda: [n for n in values(port, 'videos_total.status="ok"') if n])
    assert not video_rows(output)
    assert "Stopping" in run("jobs", "stop", job, *at)
    wait_until(lambda: "stopped" in run("jobs", "list", *at))
    assert done <= len(video_rows(output)) < 1000
    assert json.loads(run("status", output, "--json"))["state"] == "interrupted"


@pytest.mark.slow
@needs_namespace
def test_two_nodes_share_one_long_video(cluster, long_video, tmp_path):
    (video, expected), output, port = long_video, tmp_path / "out", free_port()
    for _ in range(2):
        cluster.add_gpu_node()
    (tmp_path / "queries.txt").write_text("\n".join(SENTENCES))
    spec = spec_file(
        tmp_path,
        f"sources: {video}\noutput: {output}\nqueries: {tmp_path}/queries.txt\npreset: fast\n"
        f"segment_s: 12\nengine: onnx-cpu\nmodel: {tiny_bundle()}\nmetrics_port: {port}\n"
        "threshold: 0\npools: {use_gpus: true, model: {min: 2}, decode: {max: 2}}",
    )
    run("submit", spec, "--address", cluster.url)
    wait_until(lambda: values(port, 'actors.*stage="model"') == [1, 1])
    cluster.gate.let_through()  # to plan the segments
    cluster.gate.wait_for(2)
    cluster.gate.open()
    wait_until((output / "metrics.prom").exists)
    assert answers(output) == expected
    pattern = r'actor_busy_seconds_total.*stage="model".* (\S+)'
    busy_s = re.findall(pattern, (output / "metrics.prom").read_text())
    assert sum(float(seconds) > 0 for seconds in busy_s) == 2
