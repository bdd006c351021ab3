"""Local files that appear whole or not at all, their hashes, and where caches live."""

import contextlib
import hashlib
import os
import re
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

import platformdirs

SCRATCH_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")  # of a file that `write_whole` had not finished
_LARGE_BYTES = 16 << 20
_LONGEST_NAME_BYTES = 255
COARSEST_CLOCK_S = 2.0  # a file that is newer could change again under the same date


def cache_folder() -> Path:
    return Path(os.environ.get("GROUNDING_CACHE") or platformdirs.user_cache_path("grounding"))


def fitting_name(name: str) -> str:
    """One that is too long for a file system is cut, and a hash keeps it apart from others."""
    data = name.encode()
    if len(data) <= _LONGEST_NAME_BYTES:
        return name
    ending = f"~{hashlib.sha256(data).hexdigest()[:8]}{os.path.splitext(name)[1][:16]}"
    return data[: _LONGEST_NAME_BYTES - len(ending.encode())].decode(errors="ignore") + ending


def write_whole(path: Path, data: bytes | Iterable[bytes], *, scratch: Path | None = None) -> None:
    """Write under a hidden name, beside `path` or in `scratch`, flush to the disk, then rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = (scratch or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with hidden.open("wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        hidden.replace(path)
    finally:
        hidden.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_sha256(path: Path, digest: str) -> bool:
    """A large file that matched is read again only once it has been written to.

    The match is remembered by the name of an empty file, so no damage to the cache can deny it.
    """
    stat = path.stat()
    if stat.st_size < _LARGE_BYTES or time.time() - stat.st_ctime < COARSEST_CLOCK_S:
        return sha256_of(path) == digest
    state = (path.resolve(), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, digest)
    note = cache_folder() / "hashes" / hashlib.sha256(repr(state).encode()).hexdigest()
    if os.path.exists(note):
        return True
    if sha256_of(path) != digest:
        return False
    with contextlib.suppress(OSError):  # the cache may be read-only
        write_whole(note, b"")
    return True
