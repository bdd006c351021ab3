"""The four actor pools: how large each should be, and where its actors go.

Only model actors reserve resources. The others reserve none and are placed beside them, so frames
stay on their node and no pool can starve another, even on one CPU.
"""

import math
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from grounding.choices import EngineName
from grounding.pipeline.actors import LinkActor, ModelActor, SelectActor
from grounding.pipeline.decoding import DecodeActor
from grounding.pipeline.messages import (
    ActorInfo,
    ActorReport,
    ActorSettings,
    Handle,
    ModelSource,
    Role,
    StageActors,
)
from grounding.pipeline.nodes import Node, live_nodes
from grounding.planning.spec import PoolSettings, PoolSize

ACTORS: dict[Role, Any] = {
    "decode": DecodeActor,
    "model": ModelActor,
    "link": LinkActor,
    "select": SelectActor,
}
_MOST_THREADS = 8  # beyond this, more model actors do better than more threads
_DECODERS_A_CPU_MODEL = 2
_DECODERS_A_HELPER = 4  # for each link actor and each select actor
_MOST_MODELS = 64  # on a cluster, unless the spec says otherwise
_NODES_EVERY_S = 1.0


@dataclass(eq=False, slots=True)
class PooledActor:
    role: Role
    handle: Handle
    node: str | None  # None until a model actor has been placed
    ready: ActorInfo | None = None
    load: int = 0  # videos that it is working on
    report: ActorReport = field(default_factory=ActorReport)


class ActorPools:
    def __init__(
        self,
        sizes: PoolSettings,
        settings: ActorSettings,
        source: ModelSource,
        encoded: Any,
        *,
        can_grow: bool,
    ) -> None:
        """`cues` is an object reference. `can_grow` says that the cluster may gain nodes."""
        self.actors: list[PooledActor] = []
        self.nodes = live_nodes()
        self._sizes, self._settings, self._source, self._encoded = sizes, settings, source, encoded
        self._can_grow, self._looked_at = can_grow, time.monotonic()
        wants_gpus = source.engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA)
        has_gpus = source.engine is not EngineName.ONNX_CPU and any(
            n.gpus for n in self.nodes.values()
        )
        self.use_gpus = (wants_gpus or has_gpus) if sizes.use_gpus is None else sizes.use_gpus
        cpus = min((node.cpus for node in self.nodes.values() if node.cpus >= 1), default=1)
        self._threads = sizes.cpus_per_model or int(cpus / math.ceil(cpus / _MOST_THREADS))

    def of(self, role: Role) -> list[PooledActor]:
        return [actor for actor in self.actors if actor.role == role]

    def resize(self, videos_left: int) -> list[PooledActor]:
        """Start whatever is missing, and return those actors."""
        if time.monotonic() - self._looked_at > _NODES_EVERY_S:
            self.nodes, self._looked_at = live_nodes(), time.monotonic()
        before, models = len(self.actors), self.of("model")
        room = sum(map(self._room, self.nodes.values()))
        # Asking for more than fits is what makes Ray's autoscaler add nodes.
        useful = min(2 * max(room, 1) if self._can_grow else room, videos_left)
        wanted = self._sizes.model.clamp(
            min(useful, self._sizes.model.max or max(_MOST_MODELS, room))
        )
        for _ in range(wanted - len(models)):
            self._start_model()
        hosts = Counter(m.node for m in models if m.node in self.nodes)
        if not hosts and not self._can_grow:  # one node: no need to wait and see where models go
            if sum(node.cpus for node in self.nodes.values()) < len(ACTORS):
                # The model loads slowest, so on few cores only one decoder starts beside it.
                self._fill("decode", dict.fromkeys(self.nodes, 1), 1)
                return self.actors[before:]
            hosts = Counter(dict.fromkeys(self.nodes, wanted))
        decoders = {node: self._decoders(self.nodes[node], n) for node, n in hosts.items() if node}
        self._fill("decode", decoders, videos_left)
        running = Counter(actor.node for actor in self.of("decode"))
        helpers = {node: math.ceil(running[node] / _DECODERS_A_HELPER) for node in decoders}
        self._fill("link", helpers, videos_left)
        self._fill("select", helpers, videos_left)
        return self.actors[before:]

    def choose_stages(self, decoder: PooledActor) -> list[PooledActor] | None:
        """The least busy model, link and select actors, on the decoder's node where possible.

        Detection need not wait for the later stages: calls to those queue while they start.
        """
        stages = []
        for role in ("model", "link", "select"):
            able = [m for m in self.of(role) if m.ready or role != "model"]
            if not able:
                return None
            stages.append(min(able, key=lambda m: (not m.ready, m.node != decoder.node, m.load)))
        return stages

    def release_spare(self) -> None:
        """Withdraw the requests for more model actors, once nothing is waiting for them."""
        models = self.of("model")
        if any(actor.ready for actor in models):
            for actor in [m for m in models if m.node is None][
                : len(models) - self._sizes.model.min
            ]:
                self.remove(actor)

    def remove(self, actor: PooledActor) -> None:
        if actor in self.actors:
            self.actors.remove(actor)
            ray.kill(actor.handle)

    def _room(self, node: Node) -> int:
        return int(
            node.gpus * self._sizes.actors_per_gpu if self.use_gpus else node.cpus // self._threads
        )

    def _decoders(self, node: Node, models: int) -> int:
        """A GPU needs a decoder on each spare core. On a CPU, two keep the detector supplied."""
        least = _DECODERS_A_CPU_MODEL * models
        return (
            max(least, int(node.cpus * models / max(self._room(node), 1)) - models)
            if self.use_gpus
            else least
        )

    def _start_model(self) -> None:
        resources: dict[str, float] = {"num_cpus": self._threads}
        if self.use_gpus:
            resources = {
                "num_cpus": 0,
                "num_gpus": math.floor(1e4 / self._sizes.actors_per_gpu) / 1e4,
            }
        remote_class = ray.remote(ACTORS["model"]).options(
            **resources, scheduling_strategy="SPREAD"
        )
        handle: Handle = remote_class.remote(
            self._settings, self._source, 1 if self.use_gpus else self._threads
        )
        handle.set_sentences.remote(self._encoded)
        self.actors.append(PooledActor("model", handle, None))

    def _fill(self, role: Role, by_node: dict[str, int], videos_left: int) -> None:
        if not by_node:
            return
        present = Counter(actor.node for actor in self.of(role))
        size: PoolSize = getattr(self._sizes, role)
        for _ in range(size.clamp(min(sum(by_node.values()), videos_left)) - present.total()):
            node = min(by_node, key=lambda node: present[node] / max(by_node[node], 1))
            present[node] += 1
            remote_class = ray.remote(ACTORS[role]).options(
                num_cpus=0,
                max_concurrency=2 if role == "decode" else 1,
                scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
            )
            self.actors.append(PooledActor(role, remote_class.remote(self._settings), node))


def stage_actors(actors: list[PooledActor]) -> StageActors:
    return StageActors(*(actor.handle for actor in actors))
