"""A PyTorch module as an engine. It is also what exported graphs are checked against."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Names


def named_outputs(result: Any) -> dict[str, torch.Tensor]:
    return {"embeddings": result} if isinstance(result, torch.Tensor) else dict(result._asdict())


class Torch:
    def __init__(self, module: torch.nn.Module, *, device: str = "cpu") -> None:
        self._module, self._device = module.to(device), device
        self._names = set(inspect.signature(module.forward).parameters)

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        tensors = {
            name: torch.from_numpy(np.require(values, requirements=["C", "W"])).to(self._device)
            for name, values in inputs.items()
            if name in self._names
        }
        try:
            with torch.inference_mode():
                results = named_outputs(self._module(**tensors))
        except torch.OutOfMemoryError as error:
            raise MemoryError(str(error)) from error
        return {name: results[name].cpu().numpy() for name in outputs or results}
