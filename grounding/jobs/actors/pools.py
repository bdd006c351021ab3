"""The actor pools: how large each should be, and where its actors go.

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

from grounding.choices import Decoder, EngineName
from grounding.jobs.actors.decoding import DecodeActor, NvdecActor
from grounding.jobs.actors.messages import (
    ActorInfo,
    ActorReport,
    ActorSettings,
    Handle,
    ModelSource,
    Role,
    StageActors,
)
from grounding.jobs.actors.nodes import Node, live_nodes, wait_for_cpu
from grounding.jobs.actors.sizing import model_threads
from grounding.jobs.actors.stages import LinkActor, ModelActor, SelectActor
from grounding.jobs.spec import PoolSettings, PoolSize

ACTORS: dict[Role, Any] = {
    "decode": DecodeActor,
    "nvdec": NvdecActor,
    "model": ModelActor,
    "link": LinkActor,
    "select": SelectActor,
}
_FEW_CPUS = 4
_DECODERS_A_CPU_MODEL = 2
_DECODERS_A_HELPER = 4  # for each link actor and each select actor
_MOST_MODELS = 64  # on a cluster, unless the spec says otherwise
# Each so many sentences add as many of these actors again, up to one for each core.
_SENTENCES_A_HELPER: dict[Role, int] = {"link": 16, "select": 200}
_NVDEC_THREADS = 14  # two for each of an H100's decoders; more were measured to gain nothing
_CALLS_A_GPU = 64  # that a model actor holds at once, to make batches of
_NODES_EVERY_S = 1.0


@dataclass(eq=False, slots=True)
class PooledActor:
    role: Role
    handle: Handle
    node: str | None  # None until a model actor has been placed
    ready: ActorInfo | None = None
    gpu: str | None = None  # the card of a model or NVDEC actor
    load: int = 0  # pieces of work that go through it
    report: ActorReport = field(default_factory=ActorReport)

    @property
    def slots(self) -> int:
        """How many pieces of work it decodes at once."""
        return {"decode": 1, "nvdec": _NVDEC_THREADS}.get(self.role, 0)


def uses_gpus(sizes: PoolSettings, engine: EngineName) -> bool:
    if sizes.use_gpus is not None:
        return sizes.use_gpus
    if engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA):
        return True
    return engine is not EngineName.ONNX_CPU and any(node.gpus for node in live_nodes().values())


class ActorPools:
    def __init__(
        self,
        sizes: PoolSettings,
        settings: ActorSettings,
        source: ModelSource,
        encoded: Any,
        *,
        sentences: int,
        use_gpus: bool,
        can_grow: bool,
    ) -> None:
        """`encoded` is an object reference to the job's sentences, and `sentences` the most that
        one video is asked. `can_grow` says that the cluster may gain nodes.
        """
        self.actors: list[PooledActor] = []
        self.nodes, self.use_gpus = live_nodes(), use_gpus
        self._sizes, self._settings, self._source, self._encoded = sizes, settings, source, encoded
        self._sentences, self._can_grow, self._looked_at = sentences, can_grow, time.monotonic()
        self._threads: int | None = None  # of a model actor on CPUs, once a node can hold one
        self._cpu_request: Any = None

    def of(self, role: Role) -> list[PooledActor]:
        return [actor for actor in self.actors if actor.role == role]

    def resize(self, work_left: int) -> list[PooledActor]:
        """Start whatever is missing, and return those actors."""
        if time.monotonic() - self._looked_at > _NODES_EVERY_S:
            self.nodes, self._looked_at = live_nodes(), time.monotonic()
        if not self.use_gpus:
            self._fit_threads()
            if not self._threads:
                self._ask_for_a_node()
                return []
        before, models = len(self.actors), self.of("model")
        room = sum(map(self._room, self.nodes.values()))
        # Asking for more than fits is what makes Ray's autoscaler add nodes.
        useful = min(2 * max(room, 1) if self._can_grow else room, work_left)
        wanted = self._sizes.model.clamp(
            min(useful, self._sizes.model.max or max(_MOST_MODELS, room))
        )
        for _ in range(wanted - len(models)):
            self._start_model()
        hosts = Counter(m.node for m in models if m.node in self.nodes)
        if not hosts and not self._can_grow:  # one node: no need to wait and see where models go
            if sum(node.cpus for node in self.nodes.values()) < _FEW_CPUS:
                # The model loads slowest, so on few cores only one decoder starts beside it.
                self._fill("decode", dict.fromkeys(self.nodes, 1), 1)
                return self.actors[before:]
            hosts = Counter(dict.fromkeys(self.nodes, wanted))
        decoders = {node: self._decoders(self.nodes[node], n) for node, n in hosts.items() if node}
        self._fill("decode", decoders, work_left)
        self._fill_nvdec(models)
        running = Counter(actor.node for actor in self.actors for _ in range(actor.slots))
        factors: dict[Role, int] = {
            role: math.ceil(self._sentences / each) for role, each in _SENTENCES_A_HELPER.items()
        }
        for role, factor in factors.items():
            helpers = {
                node: self._helpers(self.nodes[node], running[node], factor) for node in decoders
            }
            self._fill(role, helpers, work_left * factor)
        return self.actors[before:]

    def choose_stages(self, decoder: PooledActor) -> list[PooledActor] | None:
        """The least busy model actor, then link and select actors, near the decoder where possible.

        Detection need not wait for the later stages: calls to those queue while they start.
        """
        models = [actor for actor in self.of("model") if actor.ready]
        if not (models and self.of("link") and self.of("select")):
            return None
        stages = [
            min(
                models,
                key=lambda m: (m.node != decoder.node, decoder.gpu not in (None, m.gpu), m.load),
            )
        ]
        for role in ("link", "select"):
            stages += [a for a in self.of(role) if a.node == decoder.node] or self.of(role)
        return stages

    def leave_gpus(self) -> bool:
        """Go on with CPUs, if nobody asked for GPUs and none has worked."""
        if self._sizes.use_gpus or any(actor.ready for actor in self.of("model")):
            return False
        self.use_gpus = False
        for actor in self.of("model"):
            self.remove(actor)
        return True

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

    def _fit_threads(self) -> None:
        """Follow the nodes as they come and go. Actors that are at work keep their threads."""
        cpus = [node.cpus for node in self.nodes.values()]
        threads = self._sizes.cpus_per_model or model_threads(cpus)
        if threads != self._threads:
            self._threads = threads
            for actor in self.of("model"):
                if not actor.ready:
                    self.remove(actor)

    def _ask_for_a_node(self) -> None:
        """With a task, since an actor would have to be sized before the node is known."""
        if self._cpu_request is None or ray.wait([self._cpu_request], timeout=0)[0]:
            self._cpu_request = wait_for_cpu()

    def _room(self, node: Node) -> int:
        if self.use_gpus:
            return int(node.gpus * self._sizes.actors_per_gpu)
        return int(node.cpus // self._threads) if self._threads else 0

    def _decoders(self, node: Node, models: int) -> int:
        """A GPU needs a decoder on each spare core. On a CPU, two keep the detector supplied."""
        least = _DECODERS_A_CPU_MODEL * models
        return (
            max(least, int(node.cpus * models / max(self._room(node), 1)) - models)
            if self.use_gpus
            else least
        )

    def _helpers(self, node: Node, decoders: int, factor: int) -> int:
        least = math.ceil(min(decoders, node.cpus) / _DECODERS_A_HELPER)
        return max(least, min(least * factor, int(node.cpus)))

    def _start_model(self) -> None:
        threads = self._threads or 1  # one on a GPU
        options: dict[str, float] = {"num_cpus": threads}
        if self.use_gpus:
            share = math.floor(1e4 / self._sizes.actors_per_gpu) / 1e4
            options = {"num_cpus": 0, "num_gpus": share, "max_concurrency": _CALLS_A_GPU}
        remote_class = ray.remote(ACTORS["model"]).options(**options, scheduling_strategy="SPREAD")
        handle = remote_class.remote(self._settings, self._source, threads, self.use_gpus)
        self.actors.append(PooledActor("model", handle, None))

    def _fill_nvdec(self, models: list[PooledActor]) -> None:
        if self._settings.decoder is Decoder.NVDEC:
            served = {(a.node, a.gpu) for a in self.of("nvdec")}
            for node, gpu in {(m.node, m.gpu) for m in models} - served:
                if node and gpu:
                    self._start_beside("nvdec", node, gpu).gpu = gpu

    def _fill(self, role: Role, by_node: dict[str, int], most: int) -> None:
        if not by_node:
            return
        present = Counter(actor.node for actor in self.of(role))
        size: PoolSize = getattr(self._sizes, role)
        for _ in range(size.clamp(min(sum(by_node.values()), most)) - present.total()):
            node = min(by_node, key=lambda node: present[node] / max(by_node[node], 1))
            present[node] += 1
            self._start_beside(role, node, *[self._encoded] * (role == "link"))

    def _start_beside(self, role: Role, node: str, *arguments: object) -> PooledActor:
        actor = PooledActor(role, None, node)
        remote_class = ray.remote(ACTORS[role]).options(
            num_cpus=0,
            max_concurrency=actor.slots + 1,
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=False),
        )
        actor.handle = remote_class.remote(self._settings, *arguments)
        self.actors.append(actor)
        return actor


def stage_actors(actors: list[PooledActor]) -> StageActors:
    link, select = ([a.handle for a in actors if a.role == role] for role in ("link", "select"))
    return StageActors(actors[0].handle, link, select)
