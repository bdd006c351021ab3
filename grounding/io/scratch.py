"""Clearing a shared folder of the unfinished files that killed writers have left in it."""

from collections.abc import Callable, Iterable
from contextlib import suppress

from grounding.io.files import SCRATCH_NAME

_WRITES = 4


def scratch_names(names: Iterable[str]) -> list[str]:
    """They may be deleted at any time, if the folder's writers use `write_despite_clearing`."""
    return list(filter(SCRATCH_NAME.fullmatch, names))


def write_despite_clearing(write: Callable[[bytes], None], data: bytes) -> None:
    """A live writer's unfinished file looks like a dead one's, so it may have to start again."""
    for _ in range(_WRITES - 1):
        with suppress(FileNotFoundError):
            return write(data)
    return write(data)
