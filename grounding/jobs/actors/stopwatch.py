"""An actor's own timings, until the coordinator collects them."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from grounding.jobs.actors.messages import ActorReport


class Stopwatch:
    def __init__(self) -> None:
        self._lock, self._report = threading.Lock(), ActorReport()

    @contextmanager
    def timing(self, stage: str, *, batch: int | None = None) -> Iterator[None]:
        started = time.perf_counter()
        yield
        with self._lock:
            self._report.timings.append((stage, time.perf_counter() - started))
            if batch is not None:
                self._report.batches.append((stage, batch))

    def count_detected(self, frames: int) -> None:
        with self._lock:
            self._report.detected_frames += frames

    def collect(self) -> ActorReport:
        with self._lock:
            report, self._report = self._report, ActorReport()
        return report
