"""Where a new bundle goes. It replaces an earlier bundle, and nothing else."""

import contextlib
import json
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from grounding.bundles.manifest import MANIFEST, Bundle, Manifest
from grounding.errors import GroundingError, InputError
from grounding.io.storage import Location

_WEIGHTS_NAME = re.compile(r"\w+-[0-9a-f]{16}\.weights")


def write_bundle(destination: Path, write: Callable[[Path], Manifest]) -> Bundle:
    """`write` fills an empty folder, which then takes the destination's place."""
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=destination.parent) as scratch:
            folder = Path(scratch, "new")
            folder.mkdir()
            manifest = write(folder)
            if destination.exists():
                destination.rename(Path(scratch, "old"))
            folder.rename(destination)
    except OSError as error:
        raise GroundingError(
            f"cannot write the bundle {destination}: {error.strerror or error}."
        ) from error
    return Bundle(destination, manifest)


def require_bundle_or_nothing(place: Location) -> None:
    """A bundle's own files are those that its manifest lists."""
    names = {place.name} if place.info().is_file else {i.base_name for i in place.entries()}
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((place / MANIFEST).read())
        names -= {MANIFEST, *record["files"]} if record["detector_hash"] else set()
    # An object store keeps the weights of earlier exports, whose names are hashes.
    if others := sorted(name for name in names if not _WEIGHTS_NAME.fullmatch(name)):
        raise InputError(
            f"{place} exists and holds more than a bundle, such as {others[0]}. Choose another "
            "folder."
        )
