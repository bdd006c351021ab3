"""A parallel map, for work that mostly waits on storage or on another process."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


def parallel_map(
    work: Callable[[Any], Result], items: Iterable[Any], *, threads: int = 8
) -> Iterator[Result]:
    """`map` on a few threads, in order. It reads no further ahead than it has threads."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) >= threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
