import json
import shutil
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

from tests.commands import finish, free_port, job_command, start, wait_until
from tests.gate import Gate

INFRA = Path(__file__).parents[1] / "infra"
pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="needs prometheus")


@pytest.mark.parametrize("arguments", ["check config prometheus.yml", "test rules alerts.test.yml"])
def test_promtool_accepts_the_config_and_the_alerts(arguments):
    result = subprocess.run(
        ["promtool", *arguments.split()], cwd=INFRA / "prometheus", capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_every_dashboard_query_has_data_from_a_real_job(archive, tmp_path):
    metrics, web = free_port(), free_port()
    folder = shutil.copytree(INFRA / "prometheus", tmp_path / "config")
    config = folder / "prometheus.yml"
    config.write_text(
        config.read_text().replace("job:9464", f"127.0.0.1:{metrics}").replace(": 5s", ": 250ms")
    )
    panels = json.loads((INFRA / "grafana/dashboards/grounding.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    unanswered = {query for query in queries if "_gpu_" not in query}

    def values(query):
        url = f"http://127.0.0.1:{web}/api/v1/query?{urllib.parse.urlencode({'query': query})}"
        return [
            r
            for r in json.load(urllib.request.urlopen(url))["data"]["result"]
            if r["value"][1] != "NaN"
        ]

    def ask():
        unanswered.difference_update([query for query in unanswered if values(query)])
        return not unanswered

    command = [
        "prometheus",
        f"--config.file={config}",
        f"--storage.tsdb.path={tmp_path}/data",
        f"--web.listen-address=127.0.0.1:{web}",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        flags, gate = ["--metrics-port", metrics, "--log-json", "-v"], Gate(tmp_path)
        job = start(*job_command(archive, tmp_path / "out"), *flags, env=gate.environment)
        try:
            for done in (3, 6):  # a rate needs two readings
                gate.let_through(3)
                wait_until(lambda done=done: values(f"sum(grounding_videos_total) == {done}"))
            wait_until(ask, 60)
            gate.open()
            for query in queries:
                values(query)  # one that does not parse raises
            printed = finish(job)
            wait_until(lambda: values("last_over_time(grounding_job_finished[1h]) == 1"), 10)
        finally:
            server.kill()
            job.kill()
    assert (
        sum(
            json.loads(line)["message"].endswith(": ok")
            for line in printed.splitlines()
            if line.startswith("{")
        )
        == 12
    )
