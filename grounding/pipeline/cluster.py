"""Connecting to Ray: a private one on loopback, or the user's cluster.

Import Ray only through this module, since some of its settings are read on import.
"""

import logging
import os
import secrets
import site
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
os.environ.setdefault("RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO", "0")

import ray
from ray._private import ray_constants
from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from grounding.errors import InputError
from grounding.pipeline.lean_ray import without_helpers

__all__ = ["Node", "node_responds", "connect", "live_nodes", "ray", "use_token"]

_PROBE_S = 15.0


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    name: str
    cpus: float
    gpus: float


def live_nodes() -> dict[str, Node]:
    return {
        node["NodeID"]: Node(
            node["NodeID"],
            f"{node['NodeManagerHostname']}/{node['NodeID'][:6]}",
            node["Resources"].get("CPU", 0),
            node["Resources"].get("GPU", 0),
        )
        for node in ray.nodes()  # type: ignore[no-untyped-call]
        if node["Alive"]
    }


def node_responds(node: str | None) -> bool:
    """Does the node run a task now? Ray lists a dead one as alive for up to half a minute."""
    if node is None or node == ray.get_runtime_context().get_node_id():
        return True
    placement = NodeAffinitySchedulingStrategy(node, soft=False)
    probe = ray.remote(lambda: True).options(
        num_cpus=0, max_retries=0, scheduling_strategy=placement
    )
    try:
        return bool(ray.get(probe.remote(), timeout=_PROBE_S))
    except ray.exceptions.RayError:
        return False


@contextmanager
def connect(address: str | None) -> Iterator[dict[str, str]]:
    """Yields the environment that actors must set. A connection that is open is used as it is."""
    if ray.is_initialized():
        yield {}
    elif address:
        with _joined(address):
            yield {}
    else:
        with _embedded():
            yield {"HOME": str(Path.home())}  # where caches and cloud credentials are


def use_token() -> None:
    """Ray sends its token only if RAY_AUTH_MODE says so. Having a token is taken to mean that."""
    given = os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    if given or (Path.home() / ".ray" / "auth_token").exists():
        os.environ.setdefault("RAY_AUTH_MODE", "token")


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(
            "--address takes the head node's HOST:PORT, or auto, on a machine of the cluster. To "
            "start a job from elsewhere, use `grounding submit SPEC --address http://HOST:8265`."
        )
    use_token()
    try:
        ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:  # Ray reports a missing cluster and a wrong token in many classes
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _embedded() -> Iterator[None]:
    """A head node asks three cloud metadata addresses where it is, even with usage statistics off,
    unless `~/ray_bootstrap_config.yaml` exists. So Ray's processes get a home that holds one.
    """
    with tempfile.TemporaryDirectory(prefix="grounding-home-") as home:
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        private = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            # Nothing reads a private Ray's own metrics or task history.
            "RAY_enable_metrics_collection": "0",
            "RAY_task_events_report_interval_ms": "0",
            # A chunk's regions go in the reply itself, which is cheaper than shared memory.
            "RAY_max_direct_call_object_size": str(2**20),
            "ORT_DISABLE_TELEMETRY": "1",
            "PYTHONUSERBASE": site.getuserbase(),
        }
        clustered, ray_constants.ENABLE_RAY_CLUSTER = ray_constants.ENABLE_RAY_CLUSTER, False
        with _environment(private):
            AuthenticationTokenLoader.instance().reset_cache()  # Ray keeps the first that it reads
            try:
                with _environment({"HOME": home}), without_helpers():
                    ray.init(
                        address="local",
                        include_dashboard=False,
                        logging_level=logging.CRITICAL,
                        log_to_driver=False,
                    )
                yield
            finally:
                ray.shutdown()
                ray_constants.ENABLE_RAY_CLUSTER = clustered
                AuthenticationTokenLoader.instance().reset_cache()


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
