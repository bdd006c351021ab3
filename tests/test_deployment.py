"""The files in infra/."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from grounding.jobs.spec import make_spec
from tests.test_documents import ROOT, parse_command


def manifests():
    texts = [file.read_text() for file in ROOT.glob("infra/kuberay/*.yaml")]
    return {each["kind"]: each for text in texts for each in yaml.safe_load_all(text)}


def test_the_deployments_commands_and_specs_are_accepted_and_publish_nothing_open(tmp_path):
    services = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]
    port = parse_command(services["job"]["command"])["metrics_port"]
    assert f"job:{port}" in (ROOT / "infra/prometheus/prometheus.yml").read_text()
    assert [(name, s["ports"]) for name, s in services.items() if "ports" in s] == [
        ("grafana", ["127.0.0.1:3000:3000"])
    ]

    files, job, _ = yaml.safe_load_all((ROOT / "infra/kuberay/rayjob.yaml").read_text())
    name = Path(parse_command(shlex.split(job["spec"]["entrypoint"])[1:])["job"]).name
    (tmp_path / name).write_text(files["data"][name])
    spec = make_spec(str(tmp_path / name))
    assert spec.max_failed > 0
    assert f'"containerPort": {spec.metrics_port}' in json.dumps(job)
    assert job["spec"]["rayClusterSpec"]["authOptions"]["mode"] == "token"


def test_the_nightly_schedules_run_commands_and_a_spec_that_are_accepted(tmp_path):
    files, cron, _ = yaml.safe_load_all((ROOT / "infra/nightly/cronjob.yaml").read_text())
    (container,) = cron["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"]
    name = Path(parse_command(container["command"][1:])["job"]).name
    (tmp_path / name).write_text(files["data"][name])
    assert make_spec(str(tmp_path / name)).metrics_port == container["ports"][0]["containerPort"]
    last_line = (ROOT / "infra/nightly/nightly.sbatch").read_text().splitlines()[-1]
    assert parse_command(shlex.split(last_line)[2:])["update"]


def test_ray_pods_run_as_an_account_that_exists():
    found = manifests()
    cluster = found["RayJob"]["spec"]["rayClusterSpec"]
    groups = [cluster["headGroupSpec"], *cluster["workerGroupSpecs"]]
    accounts = {group["template"]["spec"]["serviceAccountName"] for group in groups}
    assert accounts == {found["ServiceAccount"]["metadata"]["name"]}


def test_the_operator_gets_the_tested_alerts_and_one_instance_for_all_attempts():
    found = manifests()
    rules, monitor = found["PrometheusRule"], found["PodMonitor"]
    assert rules["spec"] == yaml.safe_load((ROOT / "infra/prometheus/alerts.yml").read_text())
    assert rules["metadata"]["labels"] == monitor["metadata"]["labels"] == {"release": "prometheus"}
    pattern = monitor["spec"]["podMetricsEndpoints"][0]["relabelings"][0]["regex"]
    clusters = ("north-gate-x7k2p", "north-gate-b49zq")
    assert {re.fullmatch(pattern, name)[1] for name in clusters} == {"north-gate"}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_mounts_paths_from_the_root_and_has_the_shared_memory_that_ray_asks_for(tmp_path):
    values = {"VIDEOS": "./videos", "QUERIES": "q.txt", "OUT": tmp_path, "GRAFANA_PASSWORD": "x"}
    config = subprocess.check_output(
        ["docker-compose", "-f", "infra/compose.yaml", "config"], cwd=ROOT, env=os.environ | values
    )
    services = yaml.safe_load(config)["services"]
    mounts = {v["target"]: Path(v["source"]) for s in services.values() for v in s["volumes"]}
    assert mounts == {
        "/videos": ROOT / "videos",
        "/queries.txt": ROOT / "q.txt",
        "/out": tmp_path,
        "/etc/prometheus": ROOT / "infra/prometheus",
        "/etc/grafana/provisioning": ROOT / "infra/grafana",
    }
    build = services["job"]["build"]
    assert Path(build["context"], build["dockerfile"]).is_file()
    assert int(services["job"]["shm_size"]) >= 10**10  # Ray's REQUIRE_SHM_SIZE_THRESHOLD
