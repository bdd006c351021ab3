"""A video's entry in the making: segments, each committed by itself, and then sealed into one.

A segment's record names the first detected frame of its own time and of the time after it. Where
one segment's end is the next one's start, the two decoders saw the same frame at the same time, and
their frame numbers can be lined up there.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from grounding.index.entries import (
    ENTRY,
    Chunk,
    EntryRecord,
    Place,
    delete_record,
    list_names,
    read_record,
    write_chunk,
    write_record,
)
from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.parallel import parallel_map
from grounding.io.scratch import scratch_names
from grounding.regions import Regions
from grounding.video.values import Seam, VideoFacts, joined_notes

_CHUNK_FRAMES = 160  # in one file, roughly
_RECORD_NAME = re.compile(r"segment-\d+\.json")


class Written(NamedTuple):
    regions: list[Chunk]
    views: list[Chunk]
    frames_sampled: int


class Segment(BaseModel):
    start: Seam
    end: Seam | None  # None where the video ends
    facts: VideoFacts  # as far as its decoder read, with frames counted as in the seams
    written: Written
    of_regions: str | None  # the `digest` of the entry whose regions were used, if one was


class SegmentStore:
    """With an `entry`, its regions stay as they are and only views are stored."""

    def __init__(self, index: RegionIndex, content_hash: str, entry: IndexEntry | None) -> None:
        self.sampling, self.entry = index.sampling, entry.regions if entry else None
        self.of_regions = self.entry.record.digest if self.entry else None
        content_hash = entry.content_hash if entry else content_hash
        self._regions = index.regions_folder(content_hash)
        self._views = index.views_folder(content_hash)

    def committed(self) -> dict[int, Segment]:
        """By the number of their first chunk."""
        found = parallel_map(lambda file: read_record(file, Segment), self._record_files())
        return {self.number(s.start): s for s in found if s and s.of_regions == self.of_regions}

    def number(self, seam: Seam) -> int:
        return self.sampling.chunk_of(seam.time_s)

    def file_of(self, segment: Segment) -> Place:
        return self._views / f"segment-{self.number(segment.start):06}.json"

    def write(self, chunks: Iterable[Regions]) -> Written:
        """These files count for nothing until a record lists them."""
        regions, views, held, sampled = [], [], list[Regions](), 0

        def flush() -> None:
            joined = Regions.join(held)
            if self.entry is None:
                regions.append(write_chunk(self._regions, joined))
            assert joined.views is not None
            views.append(write_chunk(self._views, joined.views))
            held.clear()

        for chunk in chunks:
            if sum(map(len, held)) >= _CHUNK_FRAMES:
                flush()
            held.append(chunk)
            sampled += int(np.isfinite(chunk.sampled_times_s).sum())
        flush()
        return Written(regions, views, sampled)

    def commit(self, segment: Segment) -> None:
        write_record(self.file_of(segment), segment)

    def seal(self, segments: Mapping[int, Segment]) -> bool:
        """Write the entry, if these run without a break from the video's start to its end."""
        chain = self._chain(segments)
        if not chain:
            return False
        (first, _), (last, last_offset) = chain[0], chain[-1]
        facts = replace(
            first.facts,
            duration_s=last.facts.duration_s,
            frame_count=last.facts.frame_count + last_offset,
            frames_sampled=sum(segment.written.frames_sampled for segment, _ in chain),
            notes=joined_notes([segment.facts for segment, _ in chain]),
            damage=next((s.facts.damage for s, _ in chain if s.facts.damage), None),
        )
        regions = _record(facts, [chunk for s, _ in chain for chunk in s.written.regions])
        regions.frame_offsets = [offset for s, offset in chain for _ in s.written.regions]
        views = _record(facts, [chunk for s, _ in chain for chunk in s.written.views])
        views.of_regions = self.of_regions or regions.digest
        write_record(self._views / ENTRY, views)  # first, so the entry is never seen without them
        if self.entry is None:
            write_record(self._regions / ENTRY, regions)
        folders = (self._regions, self._views)
        unfinished = [f / name for f in folders for name in scratch_names(list_names(f))]
        list(parallel_map(delete_record, [*self._record_files(), *unfinished]))
        return True

    def _chain(self, segments: Mapping[int, Segment]) -> list[tuple[Segment, int]]:
        """Each in turn with its frame offset; none if there is a break."""
        chain = [(segments[0], 0)] if 0 in segments else []
        while chain and (end := chain[-1][0].end):
            following = segments.get(self.number(end))
            if following is None or following.start != end:
                return []
            chain.append((following, chain[-1][1] + end.frame - following.start.frame))
        return chain

    def _record_files(self) -> list[Place]:
        names = filter(_RECORD_NAME.fullmatch, list_names(self._views))
        return [self._views / name for name in names]


def _record(facts: VideoFacts, chunks: list[Chunk]) -> EntryRecord:
    return EntryRecord(
        facts=facts, chunks=[c.sha256 for c in chunks], spans_s=[c.span_s for c in chunks]
    )
