"""The bundles in the cache: each is made once, held while it is in use, and removed when idle."""

import contextlib
import hashlib
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import filelock

from grounding.bundles.manifest import MANIFEST, Bundle, Manifest, open_bundle
from grounding.errors import InputError
from grounding.io.files import SCRATCH_NAME, cache_folder, write_whole

if sys.platform != "win32":  # which cannot open a folder, so nothing is held or removed there
    import fcntl

IDLE_DAYS = 30
_OWN_FOLDER = re.compile(
    r"(fp32|fp16|int8-dynamic|int8-static|copy|completed)-[0-9a-f]{12}|\.export-\w{8}"
)
_OWN_FILE = re.compile(
    r"(detector|text|views|sentences|relations|stgrn)(\.onnx|-[0-9a-f]{16}\.weights)"
    r"|(checkpoint|(views-)?reference)\.safetensors|(manifest|(sentences-)?tokenizer)\.json"
    rf"|sentences-(tokens|everyday)\.npy|{SCRATCH_NAME.pattern}"
)
_held: dict[Path, int] = {}  # each folder's descriptor stays open until the process ends
log = logging.getLogger(__name__)


def bundles_folder() -> Path:
    return cache_folder() / "bundles"


def folder_for(kind: str, *made_from: object) -> Path:
    return bundles_folder() / f"{kind}-{hashlib.sha256(repr(made_from).encode()).hexdigest()[:12]}"


def intact_bundle(folder: Path) -> Bundle | None:
    """None if it is missing or damaged. This works in a cache that cannot be written."""
    hold(folder)
    try:
        bundle = open_bundle(folder)
        bundle.verify()
    except InputError:
        return None
    return bundle


def get_or_make(folder: Path, make: Callable[[Path], Bundle]) -> Bundle:
    """`make` runs in one process at a time, and may find a partial or damaged bundle there."""
    bundle = intact_bundle(folder)
    _remove_idle()
    if bundle:
        return bundle
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(f"{folder}.lock"):
            bundle = intact_bundle(folder) or make(folder)
            hold(folder)
    except OSError as error:
        raise InputError(
            f"cannot write to the cache {folder.parent}: {error.strerror or error}. Set "
            "GROUNDING_CACHE to a folder that can be written, with 3 GB free."
        ) from error
    return bundle


def write_checked(file: Path, pieces: Iterable[bytes], sha256: str, mismatch: str) -> None:
    """The file appears only if it has this hash. Otherwise `mismatch` is the error's message."""

    def checked() -> Iterator[bytes]:
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece)
            yield piece
        if digest.hexdigest() != sha256:
            raise InputError(mismatch)

    write_whole(file, checked())


def write_manifest(folder: Path, manifest: Manifest) -> Bundle:
    write_whole(folder / MANIFEST, manifest.model_dump_json(indent=1).encode())
    return Bundle(folder, manifest)


def hold(folder: Path) -> None:
    """Mark a bundle in the cache as used, and keep it from removal while this process lives."""
    if folder.resolve().parent != bundles_folder().resolve():
        return
    with contextlib.suppress(OSError):  # it may be missing, or read-only
        earlier = _held.get(folder)
        _held[folder] = descriptor = os.open(folder, os.O_RDONLY)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if earlier is not None:
            os.close(earlier)
        os.utime(folder)


def _remove_idle() -> None:
    for folder in bundles_folder().glob("*"):
        with contextlib.suppress(OSError):  # it is in use, or the cache is read-only
            if _OWN_FOLDER.fullmatch(folder.name) and _is_idle(folder) and _is_own(folder):
                _remove_unless_held(folder)


def _is_idle(folder: Path) -> bool:
    """Earlier releases mark nothing, but they read the detector's graph at each start."""
    times = [folder.stat().st_mtime, *(f.stat().st_atime for f in folder.glob("detector.onnx"))]
    return time.time() - max(times) > IDLE_DAYS * 86400


def _is_own(folder: Path) -> bool:
    """An export that was killed leaves its bundle in `new`, and any that it replaced in `old`."""
    return not folder.is_symlink() and all(
        _is_own(path) if path.name in ("new", "old") else _OWN_FILE.fullmatch(path.name)
        for path in folder.iterdir()
    )


def _remove_unless_held(folder: Path) -> None:
    lock, descriptor = Path(f"{folder}.lock"), os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with filelock.FileLock(lock, timeout=0):
            shutil.rmtree(folder)
            lock.unlink()
        log.info("removed %s, which nothing had used for %d days", folder, IDLE_DAYS)
    finally:
        os.close(descriptor)
