"""What a reviewer said of hits, kept in a file of labels that may hold other lines too."""

import json
import os
import threading
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from functools import lru_cache
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from grounding.errors import InputError
from grounding.io.storage import Location

ID_PREFIX = "review-"
KeyBox = tuple[float, float, float, float, float]  # time_s, x1, y1, x2, y2, in pixels
_LOCK_WAIT_S = 10


class Verdict(BaseModel):
    """A label that speaks only of `start_s` to `end_s`: the rest of the video was not watched."""

    model_config = ConfigDict(frozen=True)

    id: str = Field(pattern=f"^{ID_PREFIX}")
    video: str
    sentence: str
    start_s: float
    end_s: float
    span_s: tuple[float, float] | None  # None where the hit is wrong
    boxes: list[KeyBox]  # of a wrong hit, what was mistaken for the thing


class VerdictStore:
    """The file is read for each call, so that editors and other servers may change it."""

    def __init__(self, file: Location) -> None:
        if not file.name.lower().endswith((".jsonl", ".ndjson")):
            raise InputError(f"labels are JSON Lines, so the name of {file} must end in .jsonl.")
        self.file = Location("", os.path.realpath(file.path)) if file.is_local else file
        self._lock = threading.Lock()
        self._read()

    def verdicts(self) -> Mapping[str, Verdict]:
        """By id."""
        return {verdict.id: verdict for _, verdict in _lines(self._read()) if verdict}

    def put(self, verdict: Verdict) -> None:
        # Escaped to ASCII, which suits whichever 8-bit encoding the other lines have.
        self._replace(verdict.id, json.dumps(verdict.model_dump()).encode() + b"\n")

    def remove(self, verdict_id: str) -> None:
        self._replace(verdict_id, b"")

    def _replace(self, verdict_id: str, new_line: bytes) -> None:
        path, is_local = Path(self.file.path), self.file.is_local
        lock = path.with_name(f".{path.name}.lock")
        with self._lock, FileLock(lock, _LOCK_WAIT_S) if is_local else nullcontext():
            lines = _lines(self._read())
            kept = b"".join(line for line, old in lines if not old or old.id != verdict_id)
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
def _lines(data: bytes) -> list[tuple[bytes, Verdict | None]]:
    return [(line, _verdict(line)) for line in data.splitlines(keepends=True)]


def _verdict(line: bytes) -> Verdict | None:
    try:
        return Verdict.model_validate_json(line.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError:
        return None
