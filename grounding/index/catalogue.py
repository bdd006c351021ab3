"""The index's catalogue: which videos it has, and what the first stage of a search needs of each.

With it an index is searched without the videos. It is two logs that are only added to, so a search
can read it while jobs write. Of the records of one path, the latest counts.
"""

import hashlib
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import cache

import pyarrow as pa

from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.parquet_log import ParquetLog
from grounding.io.storage import Location
from grounding.kinds import KINDS
from grounding.video.content import is_same_content
from grounding.video.values import Sampling, VideoFacts

FOLDER = "catalogue-v1"
_VIDEOS = pa.schema(
    [
        *((name, pa.string()) for name in ("address", "id", "content_hash", "entry_hash")),
        *((name, pa.string()) for name in ("sampling", "facts")),  # as JSON
        ("is_gone", pa.bool_()),
        ("written_ns", pa.int64()),
    ]
)
# A row is a stretch of one track in one window; see `summaries`.
TRACKS = pa.schema(
    [
        ("summary", pa.string()),
        ("window", pa.int32()),
        ("window_frames", pa.int32()),
        ("window_s", pa.list_(pa.float64(), 2)),  # half-open, like the next
        ("span_s", pa.list_(pa.float64(), 2)),
        ("extent", pa.list_(pa.float32(), 4)),
        ("kinds", pa.list_(pa.float32(), len(KINDS))),
        ("shift", pa.float32()),
        ("thing", pa.binary()),  # int8, to be multiplied by its step
        ("thing_step", pa.float32()),
        ("thing_length", pa.float32()),
        ("view", pa.binary()),
        ("view_step", pa.float32()),
    ]
)


@dataclass(frozen=True, slots=True)
class CatalogueVideo:
    address: str
    id: str
    content_hash: str
    entry_hash: str  # what its entry is stored under
    sampling: Sampling
    facts: VideoFacts
    is_gone: bool = False

    @property
    def known_hash(self) -> str:
        return self.content_hash

    def holds(self, content_hash: str) -> bool:
        return is_same_content(self.content_hash, content_hash)

    @property
    def summary(self) -> str:
        """The name of its rows in `TRACKS`, which copies of a video share."""
        return f"{self.content_hash[-24:]}{_short_hash(self.sampling)}"


class Catalogue:
    """Of one pair of models. `videos` is by address, and as of the last `refresh`."""

    def __init__(self, index: Location, detector_hash: str, views_hash: str) -> None:
        folder = index / FOLDER / _short_hash((detector_hash, views_hash))
        self.tracks = ParquetLog(folder / "tracks", TRACKS)
        self.videos: dict[str, CatalogueVideo] = {}
        self._records, self._seen = ParquetLog(folder / "videos", _VIDEOS), set[str]()
        self._written_ns: dict[str, int] = {}

    def exists(self) -> bool:
        return bool(self._records.folder.names())

    def refresh(self) -> bool:
        """Was there anything new?"""
        is_new = False
        batches = (b for table in self._records.read(self._seen) for b in table.to_batches(1024))
        for row in (row for batch in batches for row in batch.to_pylist()):
            address, written_ns = row["address"], row.pop("written_ns")
            if written_ns <= self._written_ns.get(address, 0):
                continue
            self._written_ns[address], is_new = written_ns, True
            self.videos.pop(address, None)
            if row["content_hash"]:
                row["facts"] = VideoFacts.from_json(json.loads(row["facts"]))
                self.videos[address] = CatalogueVideo(
                    **row | {"sampling": _sampling(row["sampling"])}
                )
        return is_new

    def add(
        self,
        videos: Iterable[CatalogueVideo],
        tracks: Iterable[pa.Table] = (),
        removed: Iterable[str] = (),
    ) -> None:
        """The tracks go first, so that no video is ever listed without its own."""
        if tracks := list(tracks):
            self.tracks.add(pa.concat_tables(tracks))
        rows = {address: {"address": address} for address in removed}
        for video in videos:
            row = asdict(video)
            rows[video.address] = row | {key: json.dumps(row[key]) for key in ("sampling", "facts")}
        now = time.time_ns()  # another writer's clock may be ahead
        dated = [
            r | {"written_ns": max(now, self._written_ns.get(a, 0) + 1)} for a, r in rows.items()
        ]
        if dated:
            self._records.add(pa.Table.from_pylist(dated, _VIDEOS))
            self.refresh()

    def summaries(self) -> set[str]:
        tables = self.tracks.read(set(), ["summary"])
        return {name for table in tables for name in table["summary"].unique().to_pylist()}

    def merge_small_files(self) -> None:
        self.tracks.merge_small_files()
        self._records.merge_small_files()

    def distinct_videos(self) -> Iterator[CatalogueVideo]:
        """Each with an id of its own, though several jobs have named them.

        A video that was indexed at two places under one id, as when a disk is mounted elsewhere,
        is given once, at the later place.
        """
        by_id: dict[str, CatalogueVideo] = {}
        for address in sorted(self.videos, key=self._written_ns.__getitem__):
            video = self.videos[address]
            first = by_id.get(video.id, video)
            name = video.id if first.content_hash == video.content_hash else address
            by_id[name] = video if name == video.id else replace(video, id=name)
        return iter(by_id.values())


def catalogue_of(index: RegionIndex) -> Catalogue:
    assert isinstance(index.folder, Location)  # a job's private index has none
    return Catalogue(index.folder, index.detector_hash, index.views_hash)


def entry_of(index: RegionIndex, video: CatalogueVideo) -> IndexEntry:
    """Of a listed video, at whichever preset it was indexed."""
    entry = replace(index, sampling=video.sampling).find(video.entry_hash)
    if entry is None or entry.lacks_views:
        raise FileNotFoundError("its entry in the index is missing or damaged")
    return entry


@cache
def _sampling(text: str) -> Sampling:
    return Sampling(**json.loads(text))


@cache
def _short_hash(value: object) -> str:
    fields = asdict(value) if isinstance(value, Sampling) else value
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
