"""Putting a video that the index has looked at into its catalogue."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa

from grounding.errors import VideoError
from grounding.index.catalogue import CatalogueVideo, catalogue_of
from grounding.index.earlier import find_entry
from grounding.index.hashes import StoredHashes
from grounding.index.segmenting import look_through
from grounding.index.segments import SegmentStore
from grounding.index.store import IndexEntry, RegionIndex, StoredRegions
from grounding.index.summaries import summarise
from grounding.regions import Regions
from grounding.video.finding import VideoFile
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler
from grounding.video.segments import chunks_in_segment
from grounding.video.values import FrameChunk, Sampling

# With the regions that the index has already, if only the views are missing.
Look = Callable[[Iterable[FrameChunk], StoredRegions | None], Iterable[Regions]]


@dataclass(frozen=True, slots=True)
class Listing:
    video: CatalogueVideo
    tracks: pa.Table


def listing_of(
    video: VideoFile, content_hash: str, entry: IndexEntry, sampling: Sampling
) -> Listing:
    hashes = content_hash, entry.content_hash
    record = CatalogueVideo(video.address, video.id, *hashes, sampling, entry.facts)
    return Listing(record, summarise(record.summary, entry.chunks()))


def index_in_process(
    video: VideoFile, index: RegionIndex, look: Look, segment_s: float
) -> IndexEntry:
    """The video's entry, made and listed here if need be."""
    place, sampling, version = video.location, index.sampling, video.location.version()

    def unchanged(chunks: Iterable[FrameChunk]) -> Iterator[FrameChunk]:
        for chunk in chain(chunks, [None]):
            if place.version() != version:
                raise VideoError("unreadable", "the file was written to while it was read")
            yield from filter(None, [chunk])

    with place.open() as file:
        digest = StoredHashes(index.folder).content_of(place, version, file).hash
        entry = find_entry(index, digest, file)
        if entry and not entry.lacks_views and not entry.is_whole():
            entry = None
        if entry is None or entry.lacks_views:
            store = SegmentStore(index, digest, entry)
            stored = StoredRegions(store.entry) if store.entry else None
            with VideoReader(file) as reader:
                sampler = Sampler(reader, sampling, detected_s=stored, watch=unchanged)
                size = chunks_in_segment(segment_s, sampling)
                look_through(sampler, store, lambda chunks: look(chunks, stored), {}, size)
            entry = find_entry(index, digest, file)
    assert entry is not None
    (catalogue := catalogue_of(index)).refresh()
    if (known := catalogue.videos.get(video.address)) is None or known.content_hash != digest:
        listing = listing_of(video, digest, entry, sampling)
        with suppress(OSError):  # an index that is read-only still answers
            catalogue.add([listing.video], [listing.tracks])
    return entry
