"""Starting a private Ray without the helpers that one node does not need.

Each is a Python process that takes seconds to start. `ray.init` has no switch for them, so this
reaches into Ray, and only into the version that it is tested on: any other starts whole.
"""

import os
import shlex
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray import _raylet
from ray._private import node, ray_constants, services, utils

_TESTED = "2.61."
_HELPERS = ("start_monitor", "start_api_server", "start_log_monitor")
# The raylet's option for each agent, and the ports that it waits for that agent to announce.
_AGENTS = {
    "--dashboard_agent_command": (
        "metrics_agent_port",
        "metrics_export_port",
        "dashboard_agent_listen_port",
    ),
    "--runtime_env_agent_command": ("runtime_env_agent_port",),
}
# The raylet insists on running something, and dies with it. This waits on its input, which the
# raylet holds open. It ignores Ctrl-C, since a shell may undo the block that Ray puts on that.
_IDLE = shlex.join(["sh", "-c", 'trap "" INT; exec cat'])
_NO_PORT = -1  # what Ray's own minimal install announces
_REGISTERS_WITHIN_S = 1.0


@contextmanager
def without_helpers() -> Iterator[None]:
    """No autoscaler, dashboard, log relay or agents, for a `ray.init` inside this."""
    with ExitStack() as stack:
        if ray.__version__.startswith(_TESTED):
            for name in _HELPERS:
                stack.enter_context(patch.object(node.Node, name))
            if not _has_runtime_env():
                stack.enter_context(_without_agents())
        yield


def _has_runtime_env() -> bool:
    """Grounding asks for none, but these variables give one to every job, and it needs an agent."""
    return os.environ.get("RAY_ENABLE_UV_RUN_RUNTIME_ENV") != "0" or any(
        name in os.environ for name in ("RAY_JOB_CONFIG_JSON_ENV_VAR", "RAY_RUNTIME_ENV_HOOK")
    )


@contextmanager
def _without_agents() -> Iterator[None]:
    start_process, start_raylet = services.start_ray_process, node.Node.start_raylet

    def process(command: list[str], kind: str, **options: Any) -> Any:
        if kind == ray_constants.PROCESS_TYPE_RAYLET:
            command = [
                f"{option}={_IDLE}" if (option := part.partition("=")[0]) in _AGENTS else part
                for part in command
            ]
        return start_process(command, kind, **options)

    def raylet(self: Any, *arguments: Any, **options: Any) -> None:
        announce = _raylet.persist_port  # type: ignore[attr-defined]
        for port in (port for ports in _AGENTS.values() for port in ports):
            announce(self.get_session_dir_path(), self.node_id, port, _NO_PORT)
        start_raylet(self, *arguments, **options)
        # Ray looks for the new node once a second, so let its first look succeed.
        deadline = time.monotonic() + _REGISTERS_WITHIN_S
        while not self.get_gcs_client().get_all_node_info() and time.monotonic() < deadline:
            time.sleep(0.02)

    with (
        patch.object(services, "start_ray_process", process),
        patch.object(node.Node, "start_raylet", raylet),
        patch.object(utils, "get_dashboard_dependency_error"),  # it imports all that they need
    ):
        yield
