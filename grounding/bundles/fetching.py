"""A bundle from wherever it is stored, as a verified folder on this machine."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from grounding.bundles.cache import folder_for, get_or_make, hold, write_checked, write_manifest
from grounding.bundles.completion import completed
from grounding.bundles.manifest import MANIFEST, Bundle, Manifest, open_bundle, read_manifest
from grounding.errors import InputError
from grounding.io.storage import Location


def fetch_manifest(place: Location) -> Manifest:
    if place.is_local:
        return open_bundle(Path(place.path)).manifest
    with _fetching(place):
        return read_manifest((place / MANIFEST).read(), str(place))


def fetch_bundle(place: Location, *, for_workers: bool = False) -> Bundle:
    def read(name: str) -> bytes:
        with _fetching(place):
            return (place / name).read()

    manifest = fetch_manifest(place)
    manifest = manifest.for_workers() if for_workers else manifest
    if place.is_local:
        bundle = Bundle(Path(place.path), manifest)
        hold(bundle.folder)
        bundle.verify()
    else:
        bundle = cached_copy(manifest, read, str(place))
    return completed(bundle) if manifest.format_version == 1 else bundle


def cached_copy(manifest: Manifest, read: Callable[[str], bytes], where: str) -> Bundle:
    """Only the files that the cache lacks, or holds damaged, are read."""

    def copy(folder: Path) -> Bundle:
        for name in Bundle(folder, manifest).damaged_files():
            mismatch = (
                f"the bundle {where} is damaged: {name} does not match its hash. Copy or export "
                "it again."
            )
            write_checked(folder / name, [read(name)], manifest.files[name], mismatch)
        return write_manifest(folder, manifest)

    return Bundle(
        get_or_make(folder_for("copy", manifest.model_dump_json()), copy).folder, manifest
    )


@contextmanager
def _fetching(place: Location) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{place} is not a whole model bundle: {error}") from error
    except OSError as error:
        raise InputError(f"cannot fetch the bundle {place}: {error}") from error
