"""What a scraper reads, with no job behind it."""

import threading
import time
import urllib.request
from collections import Counter

import pytest
from prometheus_client.parser import text_string_to_metric_families

from grounding.errors import GroundingError
from grounding.jobs.actors.messages import ActorReport
from grounding.jobs.metrics import Metrics
from tests.commands import free_port, wait_until

PROMETHEUS = {"X-Prometheus-Scrape-Timeout-Seconds": "10"}


def samples(page, name):
    families = text_string_to_metric_families(page.decode())
    return [s for family in families for s in family.samples if s.name == f"grounding_{name}"]


def finished(port, headers):
    request = urllib.request.Request(f"http://127.0.0.1:{port}/metrics", headers=headers)
    with urllib.request.urlopen(request) as response:
        return samples(response.read(), "job_finished")[0].value


def test_a_finished_job_stays_until_prometheus_has_read_that():
    port, work_done = free_port(), threading.Event()

    def job():
        with Metrics().served("127.0.0.1", port):
            work_done.wait()

    driver = threading.Thread(target=job, daemon=True)
    driver.start()
    wait_until(lambda: finished(port, PROMETHEUS) == 0, 10)
    work_done.set()
    wait_until(lambda: finished(port, {}), 10)
    driver.join(1)
    assert driver.is_alive()
    assert finished(port, PROMETHEUS) == 1
    driver.join(10)
    assert not driver.is_alive()


@pytest.mark.parametrize("scrapes", [[], [{}], [PROMETHEUS, PROMETHEUS]])
def test_a_job_waits_for_no_browser_and_no_prometheus_that_has_stopped(scrapes):
    port, began = free_port(), time.monotonic()
    with Metrics().served("127.0.0.1", port):
        for headers in scrapes:
            finished(port, headers)
    assert time.monotonic() - began < 10


def test_a_job_that_fails_waits_for_nobody():
    port, began = free_port(), time.monotonic()

    def job():
        with Metrics().served("127.0.0.1", port):
            finished(port, PROMETHEUS)
            raise GroundingError("the disk is full")

    with pytest.raises(GroundingError):
        job()
    assert time.monotonic() - began < 10


@pytest.mark.parametrize("name", ["gpu_utilization_ratio", "gpu_memory_used_bytes"])
def test_a_card_that_the_job_has_given_up_leaves_the_metrics(name):
    metrics = Metrics()

    def cards_after(reported, actors):
        for node, gpu in reported:
            metrics.take(ActorReport(gpus=[(gpu, 0.1, 5)]), "model", node)
        metrics.set_actors(Counter(("model", node) for node in actors))
        return {s.labels["node"] + s.labels["gpu"] for s in samples(metrics.text(), name)}

    assert cards_after(["a0", "a3", "b0"], actors="aab") == {"a0", "a3", "b0"}
    assert cards_after(["a0", "b0"], actors="ab") == {"a0", "b0"}
    assert cards_after(["a0"], actors="a") == {"a0"}
