"""How many threads a model actor on CPUs gets."""

import math
from collections.abc import Iterable

_MOST_THREADS = 8  # beyond this, more model actors do better than more threads


def model_threads(cpus_by_node: Iterable[float]) -> int | None:
    """An even share of the smallest node that can hold an actor; None while there is none."""
    cpus = min((cpus for cpus in cpus_by_node if cpus >= 1), default=None)
    return None if cpus is None else int(cpus / math.ceil(cpus / _MOST_THREADS))
