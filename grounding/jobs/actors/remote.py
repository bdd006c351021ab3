"""The stages as a decoder calls them, on other actors. Large values pass by object reference."""

import random
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any, Self

import ray
from numpy.typing import NDArray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from grounding.engines.base import Arrays, Names
from grounding.io.storage import Location
from grounding.jobs.actors.messages import Handle, StageActors
from grounding.query.path import WindowRequest
from grounding.stgrn.tubes.values import Tube


@dataclass(frozen=True, slots=True)
class RemoteEngine:
    model: Handle
    graph: str

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        results: Arrays = ray.get(self.model.run.remote(self.graph, inputs, outputs))
        return results


def ground_on_actors(
    stages: StageActors, has_stgrn: bool, requests: Iterable[WindowRequest]
) -> Iterator[list[Tube]]:
    """Batches go to the link and select actors in turn, with one under way for each link actor."""
    turns, pending = count(random.randrange(1 << 16)), deque[Any]()
    for window, batches in requests:
        turn = next(turns)
        linker = stages.link[turn % len(stages.link)]
        graph, inputs = linker.link.options(num_returns=2).remote(window.regions)
        labels = stages.model.label.remote(inputs) if has_stgrn else None
        for number, batch in enumerate(batches):
            turn = next(turns) if number else turn
            linker, selector = (pool[turn % len(pool)] for pool in (stages.link, stages.select))
            prepare = linker.prepare.options(num_returns=2)
            prepared, arrays = prepare.remote(graph, batch, window.range_s)
            predicted = stages.model.ground.remote(inputs, labels, arrays) if has_stgrn else []
            pending.append(
                selector.select.remote(graph, prepared, predicted, window.range_s, window.is_only)
            )
            if len(pending) > len(stages.link):
                yield from ray.get(pending.popleft())
    while pending:
        yield from ray.get(pending.popleft())


@dataclass(frozen=True, slots=True)
class OnNode:
    """A file or folder on one node's own disk, which the other nodes reach through Ray."""

    location: Location
    node: str

    def __str__(self) -> str:
        return str(self.location)

    def __truediv__(self, name: str) -> Self:
        return type(self)(self.location / name, self.node)

    def names(self) -> list[str]:
        return list(self._call("names"))

    def read(self) -> bytes:
        return bytes(self._call("read"))

    def write(self, data: bytes) -> None:
        self._call("write", data)

    def delete(self) -> None:
        self._call("delete")

    def _call(self, method: str, *arguments: bytes) -> Any:
        placement = NodeAffinitySchedulingStrategy(self.node, soft=False)
        task = _on_location.options(scheduling_strategy=placement)
        result = ray.get(task.remote(self.location, method, arguments))
        if isinstance(result, OSError):
            raise result
        return result


@ray.remote(num_cpus=0)
def _on_location(location: Location, method: str, arguments: tuple[bytes, ...]) -> Any:
    try:
        return getattr(location, method)(*arguments)
    except OSError as error:
        return error
