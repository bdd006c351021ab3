"""The region index: the detector's output, kept so that later sentences need no decoding.

An entry is a folder of time chunks and an `entry.json`, which is written last and lists their
hashes. Its name comes from the video's content and the detector's settings, never from a path.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, fields

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load, save

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.regions.values import Regions
from grounding.video.values import Sampling, VideoFacts

FORMAT_VERSION = 1
_CHUNK_FRAMES = 160
_ENTRY = "entry.json"


class DamagedEntryError(Exception):
    """The entry must be computed again."""


class _Record(BaseModel):
    format_version: int
    facts: VideoFacts
    chunks: list[str]  # SHA-256 of each
    spans_s: list[tuple[float, float]]


@dataclass(frozen=True, slots=True)
class IndexEntry:
    facts: VideoFacts
    _folder: Location
    _entry: _Record

    def is_whole(self) -> bool:
        try:
            return sum(map(len, self.chunks())) > 0
        except DamagedEntryError:
            return False

    def chunks(self, start_s: float = 0.0, end_s: float = float("inf")) -> Iterator[Regions]:
        """Those that reach into the given time."""
        for number, (digest, span_s) in enumerate(
            zip(self._entry.chunks, self._entry.spans_s, strict=True)
        ):
            if span_s[1] <= start_s or span_s[0] >= end_s:
                continue
            try:
                data = (self._folder / _chunk_name(number)).read()
            except OSError as error:
                raise DamagedEntryError(str(error)) from error
            if hashlib.sha256(data).hexdigest() != digest:
                raise DamagedEntryError(f"{self._folder}: chunk {number} does not match its hash")
            yield Regions(**load(data))


def index_settings(detector_hash: str, sampling: Sampling) -> str:
    """All that decides the regions of a given video."""
    return json.dumps([detector_hash, sampling.patches, sampling.stride, sampling.reuse])


class RegionIndex:
    def __init__(self, folder: Location, settings: str) -> None:
        self._folder = (
            folder / f"v{FORMAT_VERSION}" / hashlib.sha256(settings.encode()).hexdigest()[:16]
        )

    def find(self, content_hash: str) -> IndexEntry | None:
        folder = self._entry_folder(content_hash)
        try:
            record = json.loads((folder / _ENTRY).read())
            text = json.dumps(record["entry"], sort_keys=True)
            if hashlib.sha256(text.encode()).hexdigest() != record["sha256"]:
                return None
            entry = _Record.model_validate_json(text)
        except (OSError, ValidationError, ValueError, KeyError, TypeError):
            return None
        return IndexEntry(entry.facts, folder, entry)

    def store(
        self, content_hash: str, chunks: Iterable[Regions], facts: Callable[[], VideoFacts]
    ) -> Iterator[Regions]:
        """Pass the chunks on, storing them. `facts` is called after the last."""
        folder = self._entry_folder(content_hash)
        digests: list[str] = []
        spans_s: list[tuple[float, float]] = []
        held: list[Regions] = []

        def flush() -> None:
            joined = Regions.join(held)
            data = save(
                {f.name: np.ascontiguousarray(getattr(joined, f.name)) for f in fields(joined)}
            )
            _write(folder / _chunk_name(len(spans_s)), data)
            digests.append(hashlib.sha256(data).hexdigest())
            spans_s.append((float(joined.covers_s[0, 0]), float(joined.covers_s[-1, 1])))
            held.clear()

        for regions in chunks:
            held.append(regions)
            if sum(map(len, held)) >= _CHUNK_FRAMES:
                flush()
            yield regions
        if held:
            flush()
        entry = {
            "format_version": FORMAT_VERSION,
            "facts": asdict(facts()),
            "chunks": digests,
            "spans_s": spans_s,
        }
        digest = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
        _write(folder / _ENTRY, json.dumps({"entry": entry, "sha256": digest}).encode())

    def _entry_folder(self, content_hash: str) -> Location:
        return self._folder / content_hash[:2] / content_hash


def _chunk_name(number: int) -> str:
    return f"{number:06}.safetensors"


def _write(file: Location, data: bytes) -> None:
    try:
        file.write(data)
    except OSError as error:  # not the video's fault, so it must not look like a read error
        raise GroundingError(
            f"cannot write to the region index at {file.parent}: {error}"
        ) from error
