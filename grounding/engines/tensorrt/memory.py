"""The few CUDA calls that running a plan needs: a stream, and buffers on both sides."""

import ctypes
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.errors import GroundingError

_Owned = list[tuple[Callable[[Any], object], Any]]  # each thing, with the call that frees it


@dataclass(frozen=True, slots=True)
class Buffer:
    host: NDArray[np.uint8]  # pinned, so that copies are asynchronous
    host_address: int
    device_address: int


class Device:
    """`cuda` is `cuda.bindings.runtime`, whose calls return a status and then their results.

    Its memory and its stream are given back when it is dropped.
    """

    def __init__(self, cuda: Any) -> None:
        self._cuda = cuda
        self._owned: _Owned = []
        (self._stream,) = self._check(cuda.cudaStreamCreate())
        stream = [(cuda.cudaStreamDestroy, self._stream)]
        # At exit CUDA may be unloaded already, and the driver frees all that a process held.
        weakref.finalize(self, _free, self._owned, stream).atexit = False

    @property
    def stream(self) -> int:
        return int(self._stream)

    def describe(self) -> str:
        (index,) = self._check(self._cuda.cudaGetDevice())
        (card,) = self._check(self._cuda.cudaGetDeviceProperties(index))
        return f"{bytes(card.name).partition(bytes(1))[0].decode()} sm{card.major}{card.minor}"

    def allocate(self, size_bytes: int) -> int:
        (address,) = self._check(self._cuda.cudaMalloc(max(size_bytes, 1)))
        self._owned.append((self._cuda.cudaFree, int(address)))
        return int(address)

    def buffer(self, size_bytes: int) -> Buffer:
        (address,) = self._check(self._cuda.cudaMallocHost(size_bytes))
        self._owned.append((self._cuda.cudaFreeHost, int(address)))
        host = np.ctypeslib.as_array((ctypes.c_uint8 * size_bytes).from_address(int(address)))
        return Buffer(host, int(address), self.allocate(size_bytes))

    def upload(self, buffer: Buffer, size_bytes: int) -> None:
        way = self._cuda.cudaMemcpyKind.cudaMemcpyHostToDevice
        self._check(
            self._cuda.cudaMemcpyAsync(
                buffer.device_address, buffer.host_address, size_bytes, way, self._stream
            )
        )

    def download(self, buffer: Buffer, size_bytes: int) -> None:
        way = self._cuda.cudaMemcpyKind.cudaMemcpyDeviceToHost
        self._check(
            self._cuda.cudaMemcpyAsync(
                buffer.host_address, buffer.device_address, size_bytes, way, self._stream
            )
        )

    def wait(self) -> None:
        self._check(self._cuda.cudaStreamSynchronize(self._stream))

    def free_all(self) -> None:
        _free(self._owned)

    def _check(self, returned: tuple[Any, ...]) -> tuple[Any, ...]:
        status, errors = returned[0], self._cuda.cudaError_t
        if status == errors.cudaErrorMemoryAllocation:
            self._cuda.cudaGetLastError()  # clears it, or the next kernel launch would report it
            raise MemoryError("the GPU is out of memory")
        if status != errors.cudaSuccess:
            raise GroundingError(f"a CUDA call failed with {getattr(status, 'name', status)}")
        return returned[1:]


def _free(*groups: _Owned) -> None:
    for owned in groups:
        while owned:
            free, thing = owned.pop()
            free(thing)
