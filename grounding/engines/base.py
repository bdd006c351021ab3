"""The one interface to every runtime."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Names = tuple[str, ...]
Shape = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class ShapeRange:
    smallest: Shape
    usual: Shape
    largest: Shape


class Engine(Protocol):
    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        """Named arrays in, named arrays out. Inputs that the graph lacks are ignored.

        If `outputs` names any, only those are copied from the device.
        """
        ...
