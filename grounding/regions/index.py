"""The region index: what the models saw, kept so that later sentences need no decoding.

Each model has its own entry for a video. An entry is a folder of time chunks and an `entry.json`,
which is written last and lists their hashes. Its name comes from the video's content and the
model's settings, never from a path.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError
from safetensors.numpy import load, save

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.regions.values import Regions, Views, arrays_of
from grounding.video.tiles import tiles_of
from grounding.video.values import FrameChunk, Sampling, VideoFacts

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
class _Entry:
    """One model's."""

    folder: Location
    record: _Record

    def read(self, number: int) -> dict[str, Any]:
        try:
            data = (self.folder / _chunk_name(number)).read()
        except OSError as error:
            raise DamagedEntryError(str(error)) from error
        if hashlib.sha256(data).hexdigest() != self.record.chunks[number]:
            raise DamagedEntryError(f"{self.folder}: chunk {number} does not match its hash")
        return load(data)


@dataclass(frozen=True, slots=True)
class IndexEntry:
    """What the index has of a video: its regions, and perhaps its views."""

    facts: VideoFacts
    lacks_views: bool  # the bundle has SigLIP 2, and the index does not have its part yet
    _regions: _Entry
    _views: _Entry | None

    def is_whole(self) -> bool:
        try:
            return not self.lacks_views and sum(map(len, self.chunks())) > 0
        except DamagedEntryError:
            return False

    def chunks(self, start_s: float = 0.0, end_s: float = float("inf")) -> Iterator[Regions]:
        """Those that reach into the given time."""
        for number, span_s in enumerate(self._regions.record.spans_s):
            if span_s[1] > start_s and span_s[0] < end_s:
                views = Views(**self._views.read(number)) if self._views else None
                yield Regions(**self._regions.read(number), views=views)

    def regions_of(self, frames: Iterable[FrameChunk]) -> Iterator[Regions]:
        """In place of the detector, for a video that is decoded again to add its views."""
        stored, held = self.chunks(), None
        for chunk in frames:
            held, count = held or next(stored, None), len(chunk.times_s)
            if held is None or not np.array_equal(held.times_s[:count], chunk.times_s):
                raise DamagedEntryError(f"{self._regions.folder} is of other frames than these")
            yield held[:count]
            held = held[count:]


@dataclass(frozen=True, slots=True)
class RegionIndex:
    folder: Location
    sampling: Sampling
    detector_hash: str
    views_hash: str | None  # None where the bundle has no SigLIP 2

    def find(self, content_hash: str) -> IndexEntry | None:
        regions = _read_entry(self._place(self._region_settings(), content_hash))
        if regions is None and self.sampling.tiles:
            # One that was made without tiles serves a picture that is too small for them.
            plain = replace(self, sampling=replace(self.sampling, tiles=False))
            regions = _read_entry(self._place(plain._region_settings(), content_hash))
            facts = regions.record.facts if regions else None
            regions = (
                None
                if facts and len(tiles_of(facts.width, facts.height, self.sampling))
                else regions
            )
        if regions is None:
            return None
        views = (
            _read_entry(self._place(self._view_settings(), content_hash))
            if self.views_hash
            else None
        )
        if views and views.record.spans_s != regions.record.spans_s:
            views = None
        return IndexEntry(regions.record.facts, bool(self.views_hash and not views), regions, views)

    def store(
        self,
        content_hash: str,
        chunks: Iterable[Regions],
        facts: Callable[[], VideoFacts],
        *,
        only_views: bool = False,
    ) -> Iterator[Regions]:
        """Pass the chunks on, storing them. `facts` is called after the last."""
        of_regions, of_views = (
            _EntryWriter(self._place(settings, content_hash))
            for settings in (self._region_settings(), self._view_settings())
        )
        held: list[Regions] = []

        def flush() -> None:
            joined = Regions.join(held)
            if not only_views:
                of_regions.add(joined)
            if joined.views:
                of_views.add(joined.views)
            held.clear()

        for regions in chunks:
            held.append(regions)
            if sum(map(len, held)) >= _CHUNK_FRAMES:
                flush()
            yield regions
        if held:
            flush()
        for writer in (of_regions, of_views):
            writer.finish(facts())

    def _region_settings(self) -> list[object]:
        """All that decides the regions of a given video."""
        sampling = self.sampling
        settings = [self.detector_hash, sampling.patches, sampling.stride, sampling.reuse]
        return [*settings, "tiles"] if sampling.tiles else settings

    def _view_settings(self) -> list[object]:
        sampling = self.sampling
        return [*self._region_settings(), self.views_hash, sampling.view_every_s, sampling.crops]

    def _place(self, settings: list[object], content_hash: str) -> Location:
        name = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
        return self.folder / f"v{FORMAT_VERSION}" / name / content_hash[:2] / content_hash


class _EntryWriter:
    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._digests: list[str] = []
        self._spans_s: list[tuple[float, float]] = []

    def add(self, chunk: Regions | Views) -> None:
        data = save({name: np.ascontiguousarray(v) for name, v in arrays_of(chunk).items()})
        self._write(_chunk_name(len(self._digests)), data)
        self._digests.append(hashlib.sha256(data).hexdigest())
        self._spans_s.append((float(chunk.covers_s[0, 0]), float(chunk.covers_s[-1, 1])))

    def finish(self, facts: VideoFacts) -> None:
        if not self._digests:
            return
        entry = {
            "format_version": FORMAT_VERSION,
            "facts": asdict(facts),
            "chunks": self._digests,
            "spans_s": self._spans_s,
        }
        digest = hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()
        self._write(_ENTRY, json.dumps({"entry": entry, "sha256": digest}).encode())

    def _write(self, name: str, data: bytes) -> None:
        try:
            (self._folder / name).write(data)
        except OSError as error:  # not the video's fault, so it must not look like a read error
            raise GroundingError(
                f"cannot write to the region index at {self._folder}: {error}"
            ) from error


def _read_entry(folder: Location) -> _Entry | None:
    try:
        record = json.loads((folder / _ENTRY).read())
        text = json.dumps(record["entry"], sort_keys=True)
        if hashlib.sha256(text.encode()).hexdigest() != record["sha256"]:
            return None
        return _Entry(folder, _Record.model_validate_json(text))
    except (OSError, ValidationError, ValueError, KeyError, TypeError):
        return None


def _chunk_name(number: int) -> str:
    return f"{number:06}.safetensors"
