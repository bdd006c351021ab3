"""Giving freed memory back to the system, which a process that lives long must ask for."""

import ctypes
from contextlib import suppress

import pyarrow as pa


def release_free_memory() -> None:
    """Arrow and glibc each keep the holes between what is still in use."""
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # other C libraries lack it
        ctypes.pythonapi.malloc_trim(0)
