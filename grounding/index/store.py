"""The region index: what the models saw, kept so that later sentences need no decoding.

Each model has its own entry for a video. An entry is a folder of time chunks and an `entry.json`,
which is written last. Its name comes from the video's content and the model's settings, never from
a path. `indexer` makes entries; this reads them.
"""

import hashlib
import json
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np

from grounding.extractors.logits import with_gain_and_bias
from grounding.index.entries import ENTRY, FOLDER_VERSION, DamagedEntryError, Entry, Place
from grounding.regions import Regions, Views
from grounding.video.content import SAMPLE_HASH_LENGTH
from grounding.video.tiles import tiles_of
from grounding.video.values import FrameChunk, Sampling, VideoFacts


@dataclass(frozen=True, slots=True)
class IndexEntry:
    """What the index has of a video: its regions, and perhaps its views."""

    content_hash: str  # that it is stored under
    facts: VideoFacts
    regions: Entry
    views: Entry | None

    @property
    def lacks_views(self) -> bool:
        """The first release stored regions alone. The indexer adds their views."""
        return self.views is None

    def checked(self) -> Self:
        """Read all of it, which raises `DamagedEntryError` at any damage."""
        deque(self.chunks(), maxlen=0)
        return self

    def is_whole(self) -> bool:
        try:
            return not self.checked().lacks_views
        except (DamagedEntryError, OSError):
            return False

    def chunks(self, start_s: float = 0.0, end_s: float = math.inf) -> Iterator[Regions]:
        """Those that reach into the given time."""
        record, views = self.regions.record, self.views
        for number in record.during(start_s, end_s):
            regions, span_s = _read_regions(self.regions, number), record.spans_s[number]
            if views:
                parts = [Views(**views.read(n)) for n in views.record.during(*span_s)]
                regions = replace(regions, views=Views.join(parts).during(*span_s))
            yield regions


class StoredRegions:
    """In place of the detector, for a video that is decoded again to add its views."""

    def __init__(self, entry: Entry) -> None:
        self._entry, self._starts_s = entry, [start_s for start_s, _ in entry.record.spans_s]
        self._read = lru_cache(maxsize=4)(lambda number: _read_regions(entry, number))

    def __contains__(self, time_s: object) -> bool:
        """Was the frame at that time detected?"""
        assert isinstance(time_s, float)
        return time_s in self._read(self._number(time_s)).times_s

    def __call__(self, chunks: Iterable[FrameChunk]) -> Iterator[Regions]:
        for chunk in chunks:
            first, last = map(self._number, chunk.times_s[[0, -1]])
            held = Regions.join([self._read(number) for number in range(first, last + 1)])
            rows = np.flatnonzero(
                (held.times_s >= chunk.times_s[0]) & (held.times_s <= chunk.times_s[-1])
            )
            if not np.array_equal(held.times_s[rows], chunk.times_s):
                raise DamagedEntryError(self._entry.folder / ENTRY, "it is of other frames")
            yield held[rows]

    def _number(self, time_s: float) -> int:
        return max(int(np.searchsorted(self._starts_s, time_s, "right")) - 1, 0)


@dataclass(frozen=True, slots=True)
class RegionIndex:
    folder: Place
    sampling: Sampling
    detector_hash: str
    views_hash: str

    def find(self, content_hash: str) -> IndexEntry | None:
        regions = self._find_regions(content_hash)
        if regions is None:
            return None
        views = Entry.find(self.views_folder(content_hash))
        if views and views.record.of_regions != regions.record.digest:
            views = None
        return IndexEntry(content_hash, regions.record.facts, regions, views)

    def seems_to_have(self, sample_hash: str) -> bool:
        """Is there a whole entry of a video with these samples? It serves estimates alone."""
        names = self.regions_folder(sample_hash).names()
        rests = ["", *(name for name in names if "." not in name)]
        return any((e := self.find(sample_hash + rest)) and not e.lacks_views for rest in rests)

    def regions_folder(self, content_hash: str, version: int = FOLDER_VERSION) -> Place:
        return self._place(self._region_settings(), content_hash, version)

    def views_folder(self, content_hash: str) -> Place:
        own = [self.views_hash, self.sampling.view_every_s, self.sampling.crops]
        return self._place([*self._region_settings(), *own], content_hash, FOLDER_VERSION)

    def _find_regions(self, content_hash: str) -> Entry | None:
        if entry := Entry.find(self.regions_folder(content_hash)):
            return entry
        # Version 1 had no tiles, so it serves only a picture that is too small for them.
        plain = replace(self, sampling=replace(self.sampling, tiles=False))
        if entry := Entry.find(plain.regions_folder(content_hash, version=1)):
            facts = entry.record.facts
            return None if len(tiles_of(facts.width, facts.height, self.sampling)) else entry
        return None

    def _region_settings(self) -> list[object]:
        """All that decides the regions of a given video."""
        sampling = self.sampling
        settings = [self.detector_hash, sampling.patches, sampling.stride, sampling.reuse]
        return [*settings, "tiles"] if sampling.tiles else settings

    def _place(self, settings: list[object], content_hash: str, version: int) -> Place:
        name = hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]
        sampled, rest = content_hash[:SAMPLE_HASH_LENGTH], content_hash[SAMPLE_HASH_LENGTH:]
        folder = self.folder / f"v{version}" / name / sampled[:2] / sampled
        return folder / rest if rest else folder


def _read_regions(entry: Entry, number: int) -> Regions:
    regions = Regions(**with_gain_and_bias(entry.read(number)), views=None)
    frames, offsets = regions.sampled_frames, entry.record.frame_offsets
    offset = offsets[number] if offsets else 0
    return replace(regions, sampled_frames=np.where(frames < 0, frames, frames + offset))
