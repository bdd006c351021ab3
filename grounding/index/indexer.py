"""The one way into an index: a video is identified, and what its entry lacks is extracted.

It does not know who runs the models or the decoder. A job's worker gives it actors, and
`LocalIndexer` gives it engines in this process.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import IO, Protocol, TypeVar

from grounding.index.earlier import find_entry
from grounding.index.entries import DamagedEntryError, delete_record
from grounding.index.hashes import StoredHashes
from grounding.index.segmenting import extract_span, extract_whole
from grounding.index.segments import Segment, SegmentStore
from grounding.index.store import IndexEntry, RegionIndex, StoredRegions
from grounding.io.storage import FileVersion, Location
from grounding.regions import Regions
from grounding.video.content import Content, content_hash
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler
from grounding.video.segments import Span, chunks_in_segment, plan_spans
from grounding.video.values import FrameChunk

Result = TypeVar("Result")

_MOST_REPAIRS = 4  # of damaged records of one video, in one attempt
log = logging.getLogger(__name__)


class FileChangedError(OSError):
    def __init__(self) -> None:
        super().__init__("it was written to while it was read")


class Stages(Protocol):
    """How the caller decodes and runs the models."""

    def open(self, file: IO[bytes]) -> VideoReader: ...

    def watch(self, chunks: Iterator[FrameChunk]) -> Iterator[FrameChunk]:
        """Pass the decoded chunks on."""

    def extract(
        self, stored: StoredRegions | None, chunks: Iterable[FrameChunk]
    ) -> Iterable[Regions]:
        """`stored` has the regions already, where only the views are missing."""


@dataclass(frozen=True, slots=True)
class Split:
    """The video is long, and these segments of it are still to be extracted."""

    spans: list[Span]
    duration_s: float
    content: Content


class VideoIndexer:
    """For one video. Call `identify` first."""

    def __init__(
        self,
        video: Location,
        index: RegionIndex,
        stages: Stages,
        segment_s: float,
        content: Content | None = None,
    ) -> None:
        """`content` is what earlier work found, which holds if the file has not changed since."""
        self._video, self._index, self._stages = video, index, stages
        self._segment_s, self.content = segment_s, content
        self.has_added = False  # the index did not have the whole entry

    @property
    def content_hash(self) -> str:
        return self.content.hash if self.content else ""

    def identify(
        self,
        file: IO[bytes],
        version: FileVersion,
        *,
        remember: bool = True,
        on_block: Callable[[], None] = lambda: None,
    ) -> None:
        """`version` is from before `file` was opened. To `remember` spares the next reading."""
        if self.content is None or self.content.version != version:
            stored = StoredHashes(self._index.folder)
            self.content = (
                stored.content_of(self._video, version, file, on_block)
                if remember
                else Content(version, content_hash(file, on_block))
            )
        self.require_unchanged()

    def require_unchanged(self) -> None:
        """Call it after reading and before keeping, so that nothing gets another content's hash."""
        if self.content and self._video.version() != self.content.version:
            raise FileChangedError

    def is_one_segment(self, reader: VideoReader) -> bool:
        return bool(reader.claimed_duration_s) and self._spans(reader, {}) == [Span(0, None)]

    def sampler(
        self, reader: VideoReader, span: Span | None = None, stored: StoredRegions | None = None
    ) -> Sampler:
        return Sampler(reader, self._index.sampling, span, detected_s=stored, watch=self._checked)

    def stored_entry(self, file: IO[bytes]) -> IndexEntry | None:
        """The entry, if the index has both models' parts of it."""
        entry = find_entry(self._index, self.content_hash, file)
        return entry if entry and not entry.lacks_views else None

    def with_entry(
        self, file: IO[bytes], use: Callable[[IndexEntry], Result], *, may_split: bool = False
    ) -> Result | Split:
        """Complete the entry and `use` it. If that shows damage, the entry is made again."""

        def attempt() -> Result | Split:
            entry = self._complete(file, may_split)
            return entry if isinstance(entry, Split) else use(entry)

        return self._with_repairs(attempt)

    def add_segment(self, file: IO[bytes], span: Span) -> None:
        """One of a `Split`'s. Raises `SeekError` if the file must be read through instead."""

        def attempt() -> None:
            entry = find_entry(self._index, self.content_hash, file)
            if entry is None or entry.lacks_views:
                store = SegmentStore(self._index, self.content_hash, entry)
                with self._stages.open(file) as reader:
                    extract_span(*self._extraction(reader, store, span))

        self._with_repairs(attempt)

    def _complete(self, file: IO[bytes], may_split: bool) -> IndexEntry | Split:
        entry = find_entry(self._index, self.content_hash, file)
        if entry and not entry.lacks_views:
            return entry
        self.has_added = True
        store = SegmentStore(self._index, self.content_hash, entry)
        if not store.seal(committed := store.committed()):
            with self._stages.open(file) as reader:
                ends = {n: _end_of(segment, store) for n, segment in committed.items()}
                spans = self._spans(reader, ends)
                if may_split and reader.can_seek and spans not in ([], [Span(0, None)]):
                    assert self.content is not None
                    return Split(spans, reader.claimed_duration_s or 0.0, self.content)
                size = chunks_in_segment(self._segment_s, self._index.sampling)
                extract_whole(*self._extraction(reader, store), committed, size)
        if (entry := self.stored_entry(file)) is None:
            raise OSError("its entry in the index cannot be read back")
        return entry

    def _extraction(
        self, reader: VideoReader, store: SegmentStore, span: Span | None = None
    ) -> tuple[Sampler, SegmentStore, Callable[[Iterable[FrameChunk]], Iterable[Regions]]]:
        stored = StoredRegions(store.entry) if store.entry else None
        return self.sampler(reader, span, stored), store, partial(self._stages.extract, stored)

    def _with_repairs(self, attempt: Callable[[], Result]) -> Result:
        for _ in range(_MOST_REPAIRS):
            try:
                return attempt()
            except DamagedEntryError as error:
                log.warning("indexing %s again: %s", self._video, error)
                delete_record(error.record)
        return attempt()

    def _spans(self, reader: VideoReader, done: Mapping[int, int | None]) -> list[Span]:
        duration_s = reader.claimed_duration_s or 0.0
        return plan_spans(duration_s, self._segment_s, self._index.sampling, done)

    def _checked(self, chunks: Iterator[FrameChunk]) -> Iterator[FrameChunk]:
        def unchanged() -> Iterator[FrameChunk]:
            for chunk in chunks:
                self.require_unchanged()
                yield chunk
            self.require_unchanged()

        return self._stages.watch(unchanged())


def _end_of(segment: Segment, store: SegmentStore) -> int | None:
    return store.number(segment.end) if segment.end else None
