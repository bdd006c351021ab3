"""The one interface to every runtime."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ShapeRange:
    smallest: Shape
    usual: Shape
    largest: Shape


class Engine(Protocol):
    def run(self, inputs: Mapping[str, NDArray[Any]]) -> Arrays:
        """Named arrays in, named arrays out. Inputs that the graph lacks are ignored."""
        ...
