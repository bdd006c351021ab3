"""The nodes of the Ray cluster that this process is connected to."""

from dataclasses import dataclass
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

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


def wait_for_cpu() -> Any:
    """Start a task that needs a CPU. While no node has one, Ray's autoscaler adds a node for it."""
    return ray.remote(lambda: None).options(num_cpus=1, max_retries=0).remote()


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
