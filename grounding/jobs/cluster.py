"""Connecting to Ray: a private one on loopback, or the user's cluster.

Ray reads some settings once, when it is imported, and keeps the first token that it sees. So
nothing imports it before `connect`, and one process uses either private Rays or a cluster.
"""

import ipaddress
import logging
import os
import secrets
import site
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from grounding.errors import GroundingError, InputError

_ANY_RAY = {"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0", "RAY_ACCEL_ENV_VAR_OVERRIDE_ON_ZERO": "0"}
_PRIVATE_RAY = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(32),
    # Nothing reads a private Ray's own metrics or task history.
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
    # A chunk's regions go in the reply itself, which is cheaper than shared memory.
    "RAY_max_direct_call_object_size": str(2**20),
    "ORT_DISABLE_TELEMETRY": "1",
}


def is_connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


@contextmanager
def connect(address: str | None) -> Iterator[dict[str, str]]:
    """Yields the environment that actors must set. A connection that is open is used as it is."""
    if is_connected():
        yield {}
        return
    with _environment(_ANY_RAY | {k: v for k, v in os.environ.items() if k in _ANY_RAY}):
        if address:
            with _joined(address):
                yield {}
        else:
            with _private():
                yield {"HOME": str(Path.home())}  # where caches and cloud credentials are


def use_token() -> None:
    """Send a token if the user has one. Ray's own default differs between its releases."""
    given = os.environ.keys() & {"RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"}
    has_token = given or (Path.home() / ".ray" / "auth_token").exists()
    os.environ.setdefault("RAY_AUTH_MODE", "token" if has_token else "disabled")


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if address.startswith(("http://", "https://", "ray://")):
        raise InputError(
            "--address takes the head node's HOST:PORT, or auto, on a machine of the cluster. To "
            "start a job from elsewhere, use `grounding submit SPEC --address http://HOST:8265`."
        )
    use_token()
    import ray

    try:
        ray.init(address=address, logging_level=logging.CRITICAL, log_to_driver=False)
    except Exception as error:  # Ray reports a missing cluster and a wrong token in many classes
        raise InputError(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextmanager
def _private() -> Iterator[None]:
    """A head node asks three cloud metadata addresses where it is, even with usage statistics off,
    unless `~/ray_bootstrap_config.yaml` exists. So Ray's processes get a home that holds one.
    """
    with (
        tempfile.TemporaryDirectory(prefix="grounding-home-") as home,
        _environment(_PRIVATE_RAY | {"PYTHONUSERBASE": site.getuserbase()}),
    ):
        import ray

        address = ray.util.get_node_ip_address()  # type: ignore[no-untyped-call]
        if not ipaddress.ip_address(address).is_loopback:
            raise GroundingError(
                f"Ray {ray.__version__} would listen on the network, so no private one is started. "
                "Install the version in constraints.txt, or join a cluster with --address."
            )
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        try:
            with _environment({"HOME": home}):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    logging_level=logging.CRITICAL,
                    log_to_driver=False,
                )
        except Exception as error:  # Ray raises a bare Exception when its processes are slow
            raise GroundingError(
                "Ray did not start. It needs some free CPU, and a writable temporary folder with a "
                f"short path, which RAY_TMPDIR can name. It says: {error}"
            ) from error
        else:
            yield
        finally:
            ray.shutdown()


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
