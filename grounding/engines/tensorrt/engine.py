"""Running a TensorRT plan, on its own stream, with buffers that are allocated once."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Names, Shape, ShapeRange
from grounding.engines.tensorrt.building import failure
from grounding.engines.tensorrt.memory import Buffer, Device
from grounding.errors import GroundingError


class TensorRtEngine:
    """Memory is taken at the first run, for that batch at the largest shapes, and kept.

    Only a larger batch takes it again, so a batch that is halved for want of memory needs less.
    """

    def __init__(
        self, trt: Any, logger: Any, device: Device, plan: bytes, shapes: Mapping[str, ShapeRange]
    ) -> None:
        self._logger, self._device, self._shapes = logger, device, shapes
        self._runtime = trt.Runtime(logger)  # it must outlive the engine
        self._engine = engine = self._runtime.deserialize_cuda_engine(plan)
        if engine is None:
            raise failure("load an engine", logger)
        self._context = engine.create_execution_context(
            trt.ExecutionContextAllocationStrategy.USER_MANAGED
        )
        if self._context is None:
            raise failure("start an engine", logger)
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self._types = {name: np.dtype(trt.nptype(engine.get_tensor_dtype(name))) for name in names}
        self._inputs = [n for n in names if engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT]
        self._outputs = [name for name in names if name not in self._inputs]
        self._buffers: dict[str, Buffer] = {}
        self._room = 0  # the batch that the buffers hold

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        batch = max(len(inputs[name]) for name in self._inputs)
        if batch > self._room:
            self._reserve(batch)
        shapes = self._set_shapes({name: inputs[name].shape for name in self._inputs})
        for name in self._inputs:
            self._view(name, shapes)[...] = inputs[name]
            self._device.upload(self._buffers[name], self._bytes(name, shapes))
        if not self._context.execute_async_v3(self._device.stream):
            error = failure("run an engine", self._logger)
            raise MemoryError(str(error)) if "memory" in str(error).lower() else error
        for name in outputs or self._outputs:
            self._device.download(self._buffers[name], self._bytes(name, shapes))
        self._device.wait()
        return {name: self._view(name, shapes).copy() for name in outputs or self._outputs}

    def close(self) -> None:
        self._buffers, self._room = {}, 0
        self._device.free_all()

    def _reserve(self, batch: int) -> None:
        self.close()
        largest = {name: self._shapes[name].largest for name in self._inputs}
        shapes = self._set_shapes({n: (min(s[0], batch), *s[1:]) for n, s in largest.items()})
        scratch_bytes = self._context.update_device_memory_size_for_shapes()
        self._context.set_device_memory(self._device.allocate(scratch_bytes), scratch_bytes)
        for name in shapes:
            self._buffers[name] = self._device.buffer(self._bytes(name, shapes))
            if not self._context.set_tensor_address(name, self._buffers[name].device_address):
                raise failure(f"bind {name}", self._logger)
        self._room = batch

    def _set_shapes(self, shapes: dict[str, Shape]) -> dict[str, Shape]:
        """Returns them with the outputs' added."""
        for name, shape in shapes.items():
            if not self._context.set_input_shape(name, shape):
                limits = self._shapes[name]
                raise GroundingError(
                    f"{name} has shape {shape}; the engine serves {limits.smallest} to "
                    f"{limits.largest}"
                )
        return shapes | {
            name: tuple(self._context.get_tensor_shape(name)) for name in self._outputs
        }

    def _bytes(self, name: str, shapes: dict[str, Shape]) -> int:
        return math.prod(shapes[name]) * self._types[name].itemsize

    def _view(self, name: str, shapes: dict[str, Shape]) -> NDArray[Any]:
        return (
            self._buffers[name]
            .host[: self._bytes(name, shapes)]
            .view(self._types[name])
            .reshape(shapes[name])
        )
