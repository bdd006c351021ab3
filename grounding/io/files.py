"""Local files that appear whole or not at all, their hashes, and where caches live."""

import hashlib
import os
import re
import uuid
from pathlib import Path

import platformdirs

SCRATCH_NAME = re.compile(r"\.[0-9a-f]{32}\.tmp")  # of a file that `write_whole` had not finished


def cache_folder() -> Path:
    return Path(os.environ.get("GROUNDING_CACHE") or platformdirs.user_cache_path("grounding"))


def write_whole(path: Path, data: bytes, *, scratch: Path | None = None) -> None:
    """Write under a hidden name, beside `path` or in `scratch`, flush to the disk, then rename."""
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = (scratch or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        with hidden.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        hidden.replace(path)
    finally:
        hidden.unlink(missing_ok=True)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
