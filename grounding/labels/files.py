"""A file of labels in any form: JSON Lines, or the export of a labelling tool."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress

from grounding.errors import InputError
from grounding.io.json_records import parse_json
from grounding.io.storage import Location
from grounding.io.tables import read_text
from grounding.labels.cvat import read_cvat
from grounding.labels.label_studio import is_label_studio, read_label_studio
from grounding.labels.reading import BadRecords, Label, read_labels
from grounding.labels.videos import FindVideo


def read_label_file(path: str, find: FindVideo, bad: BadRecords) -> list[Label]:
    labels = read_tool_export(path, find, bad)
    return read_labels(path, bad) if labels is None else labels


def read_tool_export(path: str, find: FindVideo, bad: BadRecords) -> list[Label] | None:
    """The labels of CVAT or Label Studio. None if the file is from neither."""
    file = Location.parse(path)
    if file.info().is_folder:
        files = [file / name for name in sorted(file.names()) if _is_export(name)]
        found = [labels for f in files if (labels := _read(f, find, bad)) is not None]
        if not found:
            raise InputError(f"{file} is a folder with no export of CVAT or Label Studio in it.")
        return [label for labels in found for label in labels]
    return _read(file, find, bad)


def _is_export(name: str) -> bool:
    return name.lower().endswith((".xml", ".zip", ".json")) and not name.endswith(".config.xml")


def _read(file: Location, find: FindVideo, bad: BadRecords) -> list[Label] | None:
    suffix = file.name.rpartition(".")[2].lower()
    if suffix in ("xml", "zip"):
        try:
            return list(_cvat(file, find, bad))
        except (OSError, zipfile.BadZipFile, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {file}: {cause}.") from error
    value = None
    if suffix == "json":
        with suppress(ValueError):  # it may be JSON Lines, whose own reader names any fault
            value = parse_json(read_text(file, quiet=True))
    return list(read_label_studio(value, file.name, find, bad)) if is_label_studio(value) else None


def _cvat(file: Location, find: FindVideo, bad: BadRecords) -> Iterator[Label]:
    with file.open() as data:
        if file.name.lower().endswith(".xml"):
            yield from read_cvat(data, file.name, find, bad)
            return
        with zipfile.ZipFile(data) as archive:
            if "annotations.xml" not in archive.namelist():
                raise InputError(f'{file} has no annotations.xml. Export it as "CVAT for video".')
            with archive.open("annotations.xml") as inner:
                yield from read_cvat(inner, file.name, find, bad)
