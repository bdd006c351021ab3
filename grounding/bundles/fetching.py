"""A bundle from wherever it is stored, as a verified folder on this machine."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from grounding.bundles.manifest import MANIFEST, Bundle, Manifest, open_bundle, read_manifest
from grounding.errors import InputError
from grounding.io.files import cache_folder, write_whole
from grounding.io.storage import Location


def fetch_manifest(place: Location) -> Manifest:
    if place.is_local:
        return open_bundle(Path(place.path)).manifest
    with _fetching(place):
        return read_manifest((place / MANIFEST).read(), str(place))


def fetch_bundle(place: Location, *, for_workers: bool = False) -> Bundle:
    manifest = fetch_manifest(place)
    manifest = manifest.for_workers() if for_workers else manifest
    if place.is_local:
        bundle = Bundle(Path(place.path), manifest)
        bundle.verify()
        return bundle
    with _fetching(place):
        return cached_copy(manifest, lambda name: (place / name).read(), str(place))


def cached_copy(manifest: Manifest, read: Callable[[str], bytes], where: str) -> Bundle:
    """Only the files that the cache lacks, or holds damaged, are read."""
    text = manifest.model_dump_json(indent=1).encode()
    bundle = Bundle(
        cache_folder() / "bundles" / f"copy-{hashlib.sha256(text).hexdigest()[:12]}", manifest
    )
    bundle.folder.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{bundle.folder}.lock"):
        for name in bundle.damaged_files():
            data = read(name)
            if hashlib.sha256(data).hexdigest() != manifest.files[name]:
                shutil.rmtree(bundle.folder, ignore_errors=True)
                raise InputError(
                    f"the bundle {where} is damaged: {name} does not match its hash. Copy or "
                    "export it again."
                )
            write_whole(bundle.folder / name, data)
        write_whole(bundle.folder / MANIFEST, text)
    return bundle


@contextmanager
def _fetching(place: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{place} is not a whole model bundle: {error}") from error
    except OSError as error:
        raise InputError(f"cannot fetch the bundle {place}: {error}") from error
