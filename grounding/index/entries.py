"""The files of one model's entry in the index: chunks of arrays, and records that list them.

A record carries its own hash and those of its chunks, so damage to either is noticed.
"""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from pydantic import BaseModel, ValidationError

from grounding.errors import GroundingError
from grounding.extractors.logits import with_shift_and_scale
from grounding.index.packing import pack, unpack
from grounding.io.scratch import write_despite_clearing
from grounding.regions import Regions, Views, arrays_of
from grounding.video.values import VideoFacts

# Version 1 numbers its chunks' files, and has no frame offsets and no views. Version 3 packs its
# chunks, and shares the folders of version 2.
FORMAT_VERSION, FOLDER_VERSION = 3, 2
ENTRY = "entry.json"
Record = TypeVar("Record", bound=BaseModel)


class Place(Protocol):
    """What the index needs of a `Location`."""

    def __truediv__(self, name: str) -> Self: ...
    def names(self) -> list[str]: ...
    def read(self) -> bytes: ...
    def write(self, data: bytes) -> None: ...
    def delete(self) -> None: ...


class DamagedEntryError(Exception):
    """What the record lists must be computed again."""

    def __init__(self, record: Place, cause: str) -> None:
        super().__init__(f"{record}: {cause}")
        self.record = record


class Chunk(BaseModel):
    sha256: str
    span_s: tuple[float, float]


class EntryRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    facts: VideoFacts
    chunks: list[str]  # SHA-256 of each
    spans_s: list[tuple[float, float]]
    # To add to each chunk's frame numbers, which count from where its decoder started.
    frame_offsets: list[int] = []
    of_regions: str | None = (
        None  # in an entry of views, the `digest` of the regions that they show
    )

    @property
    def digest(self) -> str:
        return hashlib.sha256(" ".join(self.chunks).encode()).hexdigest()

    def during(self, start_s: float, end_s: float) -> list[int]:
        """The numbers of the chunks that reach into that time."""
        return [n for n, span in enumerate(self.spans_s) if span[1] > start_s and span[0] < end_s]


@dataclass(frozen=True, slots=True)
class Entry:
    folder: Place
    record: EntryRecord

    @classmethod
    def find(cls, folder: Place) -> "Entry | None":
        record = read_record(folder / ENTRY, EntryRecord)
        return cls(folder, record) if record else None

    def read(self, number: int) -> dict[str, Any]:
        digest, is_numbered = self.record.chunks[number], self.record.format_version == 1
        name = f"{number:06}.safetensors" if is_numbered else _chunk_name(digest)
        try:
            data = (self.folder / name).read()
        except FileNotFoundError as error:
            raise DamagedEntryError(self.folder / ENTRY, f"{name} is missing") from error
        if hashlib.sha256(data).hexdigest() != digest:
            raise DamagedEntryError(self.folder / ENTRY, f"{name} does not match its hash")
        return unpack(data)


def write_chunk(folder: Place, values: Regions | Views) -> Chunk:
    """It is named by its content, so two workers that write one entry spoil nothing."""
    arrays = arrays_of(values)
    arrays = with_shift_and_scale(arrays) if isinstance(values, Regions) else arrays
    data = pack(arrays)
    digest = hashlib.sha256(data).hexdigest()
    _write(folder / _chunk_name(digest), data)
    return Chunk(sha256=digest, span_s=(values.covers_s[0, 0], values.covers_s[-1, 1]))


def write_record(file: Place, record: BaseModel) -> None:
    entry = record.model_dump(mode="json")
    digest = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
    _write(file, json.dumps({"entry": entry, "sha256": digest}).encode())


def read_record(file: Place, kind: type[Record]) -> Record | None:
    """None if it is absent or damaged."""
    try:
        stored = json.loads(file.read())
        text = json.dumps(stored["entry"], sort_keys=True)
        if hashlib.sha256(text.encode()).hexdigest() != stored["sha256"]:
            return None
        return kind.model_validate(stored["entry"])
    except (OSError, ValidationError, ValueError, KeyError, TypeError):
        return None


def list_names(folder: Place) -> list[str]:
    try:
        return folder.names()
    except OSError as error:
        raise _unwritable(folder, error) from error


def delete_record(file: Place) -> None:
    try:
        file.delete()
    except OSError as error:
        raise _unwritable(file, error) from error


def _write(file: Place, data: bytes) -> None:
    try:
        write_despite_clearing(file.write, data)
    except OSError as error:
        raise _unwritable(file, error) from error


def _unwritable(file: Place, error: OSError) -> GroundingError:
    """It is not the video's fault, so it must not look like an error in reading that."""
    return GroundingError(f"cannot write to the region index at {file}: {error}")


def _chunk_name(digest: str) -> str:
    return f"{digest[:32]}.safetensors"
