"""The labels that the review page saves, in a file that may hold other lines too."""

import json
import math
import os
import threading
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock

from grounding.errors import InputError
from grounding.io.columns import Columns
from grounding.io.storage import Location
from grounding.labels.reading import Label, label_columns, read_label

ID_PREFIX = "review-"
_LOCK_WAIT_S = 10


class LabelStore:
    """The file is read for each call, so that editors and other servers may change it."""

    def __init__(self, file: Location) -> None:
        if not file.name.lower().endswith((".jsonl", ".ndjson")):
            raise InputError(f"labels are JSON Lines, so the name of {file} must end in .jsonl.")
        self.file = Location("", os.path.realpath(file.path)) if file.is_local else file
        self._lock = threading.Lock()
        self._read()

    def labels(self) -> Mapping[str, Label]:
        """Return the page's own labels, keyed by their ids."""
        return {label.id: label for _, label in _lines(self.file, self._read()) if label}

    def put(self, label: Label) -> None:
        (start_s, end_s), boxes = label.range_s, label.boxes.tolist()
        record = {"id": label.id, "video": label.video, "sentence": label.sentence}
        watched = {"start_s": start_s, "end_s": end_s, "span_s": label.span_s, "boxes": boxes}
        # Escaped to ASCII, which suits whichever 8-bit encoding the other lines have.
        self._replace(label.id, json.dumps(record | watched).encode() + b"\n")

    def remove(self, label_id: str) -> None:
        self._replace(label_id, b"")

    def _replace(self, label_id: str, new_line: bytes) -> None:
        path, is_local = Path(self.file.path), self.file.is_local
        lock = path.with_name(f".{path.name}.lock")
        with self._lock, FileLock(lock, _LOCK_WAIT_S) if is_local else nullcontext():
            lines = _lines(self.file, self._read())
            kept = b"".join(line for line, old in lines if not old or old.id != label_id)
            if kept and not kept.endswith((b"\n", b"\r")):
                kept += b"\n"
            mode = path.stat().st_mode if is_local and lines else None
            self.file.write(kept + new_line)
            if mode:
                with suppress(PermissionError):  # some mounts have no modes
                    path.chmod(mode)

    def _read(self) -> bytes:
        try:
            data = self.file.read()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InputError(f"cannot read {self.file}: {error.strerror or error}.") from error
        if b"\0" in data:
            raise InputError(f"{self.file} is not UTF-8 text. Save it so, or name other --labels.")
        return data


@lru_cache(maxsize=1)
def _lines(file: Location, data: bytes) -> list[tuple[bytes, Label | None]]:
    """Each line as it is, with its label if that is one of the page's."""
    columns = label_columns(file)
    return [(line, _own_label(line, columns)) for line in data.splitlines(keepends=True)]


def _own_label(line: bytes, columns: Columns) -> Label | None:
    try:
        label = read_label(line.decode("utf-8-sig"), "", columns)
    except (InputError, UnicodeError):
        return None
    is_whole = label.video and label.sentence and math.isfinite(label.range_s[1])
    return label if label.id.startswith(ID_PREFIX) and is_whole else None
