"""Extracting a video segment by segment, and committing each, whoever runs the models."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from grounding.index.entries import DamagedEntryError
from grounding.index.segments import Segment, SegmentStore
from grounding.regions import Regions
from grounding.video.sampling import Sampler
from grounding.video.values import FrameChunk

ExtractChunks = Callable[[Iterable[FrameChunk]], Iterable[Regions]]


def extract_span(sampler: Sampler, store: SegmentStore, extract: ExtractChunks) -> None:
    """The sampler has a span. If no frame falls in that, there is nothing to commit."""
    for segment in _segments(sampler, store, extract, {}, size=None):
        store.commit(segment)


def extract_whole(
    sampler: Sampler,
    store: SegmentStore,
    extract: ExtractChunks,
    committed: Mapping[int, Segment],
    size: int,
) -> None:
    """Read the whole video and seal its entry. Committed segments are decoded but not extracted.

    `size` is the number of chunks in a segment.
    """
    segments = {}
    for segment in _segments(sampler, store, extract, committed, size):
        segments[number := store.number(segment.start)] = segment
        if segment.end and segment is not committed.get(number):
            store.commit(segment)
    is_sealed = store.seal(segments)
    assert is_sealed


def _segments(
    sampler: Sampler,
    store: SegmentStore,
    extract: ExtractChunks,
    committed: Mapping[int, Segment],
    size: int | None,
) -> Iterator[Segment]:
    chunks = iter(sampler)
    upcoming = next(chunks, None)

    def until(limit: float) -> Iterator[FrameChunk]:
        nonlocal upcoming
        while upcoming and store.number(upcoming.seam) < limit:
            yield upcoming
            upcoming = next(chunks, None)

    while upcoming:
        start, first = upcoming.seam, store.number(upcoming.seam)
        if (known := committed.get(first)) and known.start == start:
            for _ in until(store.number(known.end) if known.end else math.inf):
                pass
            if known.end != (upcoming.seam if upcoming else None):
                raise DamagedEntryError(store.file_of(known), "it ends at another frame")
            yield known
            continue
        limits = [n for n in committed if n > first] + (
            [(first // size + 1) * size] if size else []
        )
        written = store.write(extract(until(min(limits, default=math.inf))))
        yield Segment(
            start=start,
            end=upcoming.seam if upcoming else sampler.end,
            facts=sampler.facts,
            written=written,
            of_regions=store.of_regions,
        )
