"""A parallel map, for work that mostly waits on storage."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

_THREADS = 8


Result = TypeVar("Result")


def parallel_map(work: Callable[[Any], Result], items: Iterable[Any]) -> Iterator[Result]:
    """`map` on a few threads, in order. Each request to an object store has a long wait."""
    pending = list(items)
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(pending), _THREADS):
            yield from pool.map(work, pending[first : first + _THREADS])
