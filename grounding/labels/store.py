"""The labels that the review page saves, in a file that may hold other lines too."""

import json
import math
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from grounding.errors import InputError
from grounding.io.locks import locked
from grounding.io.storage import Location
from grounding.io.tables import records_encoding
from grounding.labels.reading import BadRecords, Label, label_columns, standing_labels

ID_PREFIX = "review-"


@dataclass(frozen=True, slots=True)
class _Contents:
    lines: list[tuple[bytes, dict[str, Any]]]  # each as it is, and its keys if it can be read
    own: dict[str, Label]
    problems: list[str]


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
        return self._read().own

    def problems(self) -> list[str]:
        """Name each line that does not count, with the cause."""
        return self._read().problems

    def put(self, label: Label) -> None:
        """Keys that a user has added to an earlier label of this id stay."""
        (start_s, end_s), boxes = label.range_s, label.boxes.tolist()
        record = {"id": label.id, "video": label.video, "sentence": label.sentence}
        watched = {"start_s": start_s, "end_s": end_s, "span_s": label.span_s, "boxes": boxes}
        self._replace(label.id, record | watched | {"content_hash": label.content_hash})

    def remove(self, label_id: str) -> None:
        self._replace(label_id, None)

    def _replace(self, label_id: str, record: dict[str, Any] | None) -> None:
        path = Path(self.file.path)
        with self._lock, locked(self.file):
            lines = self._read().lines
            data = b"".join(line for line, keys in lines if keys.get("id") != label_id)
            if data and not data.endswith((b"\n", b"\r")):
                data += b"\n"
            if record:
                earlier = [keys for _, keys in lines if keys.get("id") == label_id]
                # Escaped to ASCII, which suits whichever 8-bit encoding the other lines have.
                data += json.dumps(earlier[-1] | record if earlier else record).encode() + b"\n"
            mode = path.stat().st_mode if self.file.is_local and lines else None
            self.file.write(data)
            if mode:
                with suppress(PermissionError):  # some mounts have no modes
                    path.chmod(mode)

    def _read(self) -> _Contents:
        try:
            return _contents(self.file, self.file.read())
        except FileNotFoundError:
            return _Contents([], {}, [])
        except OSError as error:
            raise InputError(f"cannot read {self.file}: {error.strerror or error}.") from error


@lru_cache(maxsize=1)
def _contents(file: Location, data: bytes) -> _Contents:
    encoding, lines = records_encoding(file, data), data.splitlines(keepends=True)
    if encoding.startswith(("utf-16", "utf-32")):
        raise InputError(f"{file} is not UTF-8 text. Save it so, or name other --labels.")
    texts, bad = [line.decode(encoding, "replace").strip() for line in lines], BadRecords()
    placed = ((f"{file.name} line {n}", text) for n, text in enumerate(texts, 1) if text)
    own = {x.id: x for x in standing_labels(placed, label_columns(file), bad) if _is_own(x)}
    return _Contents(list(zip(lines, map(_keys, texts), strict=True)), own, bad.lines)


def _is_own(label: Label) -> bool:
    is_whole = label.video and label.sentence and math.isfinite(label.range_s[1])
    return bool(is_whole) and label.id.startswith(ID_PREFIX)


def _keys(line: str) -> dict[str, Any]:
    try:
        record = json.loads(line.strip("\0"))
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}
