"""Telling files apart by what they hold, whatever their names and dates.

A content hash is a hash of samples followed by a hash of every byte. The first half is cheap, and
shows at once that most files differ. Earlier releases stored that half alone.
"""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import IO

from grounding.io.storage import FileVersion, Location

SAMPLE_HASH_LENGTH = 32
_SAMPLES, _SAMPLE_BYTES = 8, 64 << 10
_BLOCK_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class Content:
    """A file's hash, which holds for as long as the file has this version."""

    version: FileVersion
    hash: str


def sample_hash(file: IO[bytes]) -> str:
    """Of the size, and of samples spread through the file."""
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(str(size).encode())
    last = max(size - _SAMPLE_BYTES, 0)
    whole = size <= _SAMPLES * _SAMPLE_BYTES
    for start in [0] if whole else [last * index // (_SAMPLES - 1) for index in range(_SAMPLES)]:
        file.seek(start)
        digest.update(file.read(size if whole else _SAMPLE_BYTES))
    file.seek(0)
    return digest.hexdigest()[:SAMPLE_HASH_LENGTH]


def content_hash(file: IO[bytes], on_block: Callable[[], None] = lambda: None) -> str:
    """`on_block` is called as the reading goes on, which takes minutes for a very large file."""
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(_BLOCK_BYTES):
        digest.update(block)
        on_block()
    return sample_hash(file) + digest.hexdigest()[:SAMPLE_HASH_LENGTH]


def is_same_content(first: str, second: str) -> bool:
    """Either hash may be of samples alone, as the first release stored them."""
    shorter, longer = sorted((first, second), key=len)
    return longer.startswith(shorter) if len(shorter) >= SAMPLE_HASH_LENGTH else shorter == longer


def holds_content(file: Location, stored: str, modified_ns: int | None = None) -> bool:
    """Does the file still hold what had this hash? With its old date, samples are enough."""
    version = file.version()
    has_old_date = version.modified_ns == modified_ns
    return _holds(file, version, stored[:SAMPLE_HASH_LENGTH] if has_old_date else stored)


@lru_cache(maxsize=4096)
def _holds(file: Location, _: FileVersion, stored: str) -> bool:
    with file.open() as data:
        if not stored.startswith(sample_hash(data)):
            return False
        return len(stored) == SAMPLE_HASH_LENGTH or content_hash(data) == stored


class Hashes:
    """Compares files with stored hashes. It reads no more than it must, and nothing twice."""

    def __init__(self) -> None:
        self._known: dict[Location, str] = {}

    def of_samples(self, file: Location) -> str | None:
        """None if the file cannot be read, here and below."""
        if file not in self._known:
            self._read(file, sample_hash)
        return self._known.get(file, "")[:SAMPLE_HASH_LENGTH] or None

    def same(self, file: Location, stored: str) -> bool | None:
        if (samples := self.of_samples(file)) is None:
            return None
        if not stored.startswith(samples):
            return False
        if len(self._known[file]) < len(stored) and not self._read(file, content_hash):
            return None
        return self._known[file].startswith(stored)

    def _read(self, file: Location, hash_of: Callable[[IO[bytes]], str]) -> bool:
        try:
            with file.open() as data:
                self._known[file] = hash_of(data)
        except OSError:
            return False
        return True
