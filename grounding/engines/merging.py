"""Calls from many threads, run as one batch: a GPU is slow on the few frames of one video."""

import threading
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays, Engine, Names


@dataclass(eq=False, slots=True)
class _Call:
    inputs: Mapping[str, NDArray[Any]]
    outputs: Names
    is_taken: bool = False
    result: Future[Arrays] = field(default_factory=Future)

    def __len__(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def kind(self) -> object:
        return self.outputs, {name: values.shape[1:] for name, values in self.inputs.items()}


class Merged:
    """No call waits for company. Those that arrive while the device is busy go together next.

    Every input must have the batch as its first axis. `device` is the lock that all engines of one
    device share.
    """

    def __init__(self, engine: Engine, most: int, device: AbstractContextManager[Any]) -> None:
        self._engine, self._most, self._device = engine, most, device
        self._waiting: list[_Call] = []
        self._gathering = threading.Lock()

    def run(self, inputs: Mapping[str, NDArray[Any]], outputs: Names = ()) -> Arrays:
        self._waiting.append(call := _Call(inputs, outputs))
        self._gathering.acquire()
        if call.is_taken:
            self._gathering.release()
        else:
            self._lead(self._take(call))
        return call.result.result()

    def _take(self, first: _Call) -> list[_Call]:
        calls = [first]
        for call in list(self._waiting):
            fits = sum(map(len, calls)) + len(call) <= self._most
            if call is not first and call.kind == first.kind and fits:
                calls.append(call)
        for call in calls:
            call.is_taken = True
            self._waiting.remove(call)
        return calls

    def _lead(self, calls: list[_Call]) -> None:
        """One batch is put together while the one before it runs."""
        inputs, is_gathering = calls[0].inputs, True
        try:
            if len(calls) > 1:
                inputs = {n: np.concatenate([call.inputs[n] for call in calls]) for n in inputs}
            with self._device:
                self._gathering.release()
                is_gathering = False
                results = self._engine.run(inputs, calls[0].outputs)
        except Exception as error:
            if is_gathering:
                self._gathering.release()
            for call in calls:
                call.result.set_exception(error)
            return
        first = 0
        for call in calls:
            rows = slice(first, first := first + len(call))
            call.result.set_result({name: values[rows] for name, values in results.items()})
