"""Batches of any size on an engine that takes only so many at a time, or only some sizes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Engine, Names
from grounding.errors import GroundingError


class Batched:
    """Splits batches beyond `most`, and halves `most` for good when the device runs out of memory.

    An input whose first axis is 1 is shared by the whole batch.
    """

    def __init__(self, engine: Engine, most: int) -> None:
        self._engine, self.most = engine, most

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        total = max(len(values) for values in inputs.values())
        parts: list[Arrays] = []
        done = 0
        while done < total:
            size = min(self.most, total - done)
            piece = {
                name: v if len(v) == 1 else v[done : done + size] for name, v in inputs.items()
            }
            try:
                parts.append(self._engine.run(piece, outputs))
                done += size
            except MemoryError as error:
                if size == 1:
                    raise GroundingError(
                        "the device ran out of memory on a batch of one. Free its memory, lower "
                        "actors_per_gpu, or choose a faster preset."
                    ) from error
                self.most = size // 2
        if len(parts) == 1:
            return parts[0]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class Padded:
    """Fills each batch up to a power of two, so that the engine plans for only a few shapes.

    Every input must have the batch as its first axis.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        size = len(next(iter(inputs.values())))
        if (full := 1 << (size - 1).bit_length()) > size:
            rows = np.minimum(np.arange(full), size - 1)
            inputs = {name: values[rows] for name, values in inputs.items()}
        return {name: values[:size] for name, values in self._engine.run(inputs, outputs).items()}
