"""A lock on a file that several processes rewrite, on a disk or in a bucket."""

import random
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from filelock import FileLock

from grounding.io.storage import Location

_WAIT_S = 10.0
_ABANDONED_NS = 60 * 10**9  # a claim that is older was left by a process that died


def locked(file: Location) -> AbstractContextManager[object]:
    """Raises `TimeoutError` if another holder keeps it too long."""
    lock = file.parent / f".{file.name}.lock"
    return FileLock(lock.path, _WAIT_S) if file.is_local else _claimed(lock)


@contextmanager
def _claimed(folder: Location) -> Iterator[None]:
    """pyarrow has no conditional write. So each writes a claim, and goes on if it is the only one.

    That is safe because S3 and GCS list an object as soon as it has been written.
    """
    claim, deadline = folder / uuid.uuid4().hex, time.monotonic() + _WAIT_S
    for attempt in range(1, 1000):
        try:
            claim.write(b"claimed")
            dates_ns = [info.mtime_ns for info in folder.entries() if info.is_file]
            if sum(max(dates_ns) - date_ns < _ABANDONED_NS for date_ns in dates_ns) == 1:
                yield
                return
        finally:
            claim.delete()
        if time.monotonic() > deadline:
            break
        time.sleep(random.uniform(0, min(0.1 * attempt, 1)))
    raise TimeoutError(f"another writer holds {folder}. Try again in a minute")
