"""The index's catalogue: which videos it has, and what the first stage of a search needs of each.

With it an index is searched without the videos. No file of its logs is ever changed, so a search
can read it while jobs write. Of the records of one path, the latest counts. Records are kept twice,
since nothing else knows a video's id. Tracks can be made again from the entries; see `mending`.
"""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from grounding.index.claims import Claims
from grounding.index.ids import Ids, Name, ids_as_first_shown
from grounding.index.scans import ScanFiles
from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.parquet_log import ParquetLog
from grounding.io.storage import FileInfo, Location
from grounding.kinds import KINDS
from grounding.video.content import is_same_content
from grounding.video.values import Sampling, VideoFacts

FOLDER = "catalogue-v1"
_MERGING, _ERASING = "all", "erasing"  # what a claim on the logs is for
_SUMMARY_HASH = 24  # of the last digits of a content hash, which start a summary's name
_VIDEOS = pa.schema(
    [
        *((name, pa.string()) for name in ("address", "id", "content_hash", "entry_hash")),
        *((name, pa.string()) for name in ("sampling", "facts")),  # as JSON
        ("is_gone", pa.bool_()),
        ("written_ns", pa.int64()),
        ("is_id_settled", pa.bool_()),  # null where an earlier release wrote its job's own id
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
        return summary_name(self.content_hash, self.sampling)

    @property
    def name(self) -> Name:
        return Name(self.id, self.address, self.content_hash)


class _Record(NamedTuple):
    written_ns: int
    address: str
    video: CatalogueVideo | None  # None removes the address
    is_id_settled: bool


class Catalogue:
    """Of one pair of models. What it says is as of the last `refresh`."""

    def __init__(self, folder: Location) -> None:
        self.tracks = ParquetLog(folder / "tracks", TRACKS, ("summary",))
        self.scans = ScanFiles(self.tracks, folder / "scans")
        self.videos: dict[str, CatalogueVideo] = {}  # by address, oldest first; new at each change
        self._logs = [
            ParquetLog(folder / name, _VIDEOS, ("written_ns", "address"), ("is_id_settled",))
            for name in ("videos", "videos-copy")
        ]
        self._id_claims = Claims(folder / "id-claims", (*Name._fields, "summary"))
        self._merge_claims = Claims(folder / "merge-claims", ("log",))
        self._seen: list[set[FileInfo]] = [set(), set()]  # of each log
        self._history: dict[tuple[int, str], _Record] = {}
        self._is_behind = False

    def exists(self) -> bool:
        return any(log.files() for log in (*self._logs, self.tracks))

    def refresh(self) -> None:
        """Afterwards it says what a new one would, whatever has become of the files."""
        if any(seen - log.files() for log, seen in zip(self._logs, self._seen, strict=True)):
            self._seen, self._history, self._is_behind = [set(), set()], {}, True
        for log, seen in zip(self._logs, self._seen, strict=True):
            for row in _rows(log.read(seen)):
                if (key := _key(row)) not in self._history:
                    self._history[key], self._is_behind = _record(row), True
        if self._is_behind:
            self.videos, self._is_behind = self._replay()[0], False

    def add(
        self,
        videos: Iterable[CatalogueVideo],
        tracks: Iterable[pa.Table] = (),
        removed: Collection[str] = (),
    ) -> None:
        """A video gets the id that it comes with only if that has meant nothing else."""
        with self._named(list({v.address: v for v in videos}.values()), removed) as named:
            if tracks := list(tracks):  # first, so that no video is ever listed without its own
                self.tracks.add(pa.concat_tables(tracks))
            rows = {address: {"address": address} for address in removed}
            for video in named:
                row = asdict(video)
                rows[video.address] = row | {k: json.dumps(row[k]) for k in ("sampling", "facts")}
            self._write(list(rows.values()))

    def places_by_id(self) -> dict[str, list[CatalogueVideo]]:
        """Each video at all of its paths, with the one that is likeliest to hold it first."""
        by_id: dict[str, list[CatalogueVideo]] = defaultdict(list)
        for video in sorted(self.videos.values(), key=lambda video: not video.is_gone):
            by_id[video.id].insert(0, video)
        return dict(by_id)

    def distinct_videos(self) -> list[CatalogueVideo]:
        return [places[0] for places in self.places_by_id().values()]

    def addresses_ever_listed(self) -> set[str]:
        return {address for _, address in self._history}

    def summaries(self) -> set[str]:
        """Those that have tracks. It reads every column, so that it notices any damage."""
        tables = self.tracks.read(set())
        return {name for table in tables for name in table["summary"].unique().to_pylist()}

    def unrecorded(self, summaries: Iterable[str]) -> set[str]:
        """Those that no record has ever named, which shows that their records are lost."""
        if lost := set(summaries) - self._recorded():
            lost -= {claim["summary"] for claim in self._id_claims.current()}
            self.refresh()
        return lost and lost - self._recorded()

    def damaged_records(self) -> list[str]:
        """The files of records that are damaged, unless the other copy is whole."""
        damaged = [log.damaged & seen for log, seen in zip(self._logs, self._seen, strict=True)]
        if any(seen and not bad for seen, bad in zip(self._seen, damaged, strict=True)):
            return []
        return sorted(info.path for files in damaged for info in files)

    def give_up(self, summaries: Iterable[str]) -> None:
        """Give up on those that are `unrecorded`, by a removal under the summary's own name."""
        self._write([{"address": name} for name in summaries])

    def tidy(self) -> None:
        """Give each copy of the records what it lacks, merge, and delete what is of no use."""
        with self._merge_claims.holding([{"log": _MERGING}]) as others:
            if not others:
                self._complete_copies()
            for log in (self.tracks, *self._logs):
                log.clear_leftovers()
                if not others:
                    log.merge_small_files()
            if not others:
                self.scans.update()
        self._id_claims.clear_leftovers()
        self._merge_claims.clear_leftovers()

    def ever_listed(self) -> list[tuple[CatalogueVideo, int]]:
        """Every record of a video, with when it was written."""
        return [(r.video, r.written_ns) for r in self._history.values() if r.video]

    def erase(self, places: Collection[tuple[str, str]], contents: Collection[str]) -> None:
        """Leave no trace of these addresses with these hashes, nor of the tracks of `contents`.

        Those that are listed must have been removed first.
        """
        self.refresh()
        videos = [video for video, _ in self.ever_listed()]
        kept = {v.address for v in videos if (v.address, v.content_hash) not in places}
        removals = {(address, None) for address, _ in places if address not in kept}
        endings = pa.array([name[-_SUMMARY_HASH:] for name in contents], pa.string())

        def among(keys: Container[object]) -> Callable[[pa.Table], pa.Array]:
            def is_among(rows: pa.Table) -> pa.Array:
                pairs = zip(
                    rows["address"].to_pylist(), rows["content_hash"].to_pylist(), strict=True
                )
                return pa.array([pair in keys for pair in pairs], pa.bool_())

            return is_among

        with self._merge_claims.holding([{"log": _ERASING}]):
            # A merge that began earlier would write the rows back.
            while any(claim["log"] == _MERGING for claim in self._merge_claims.current()):
                time.sleep(0.2)
            self.tracks.remove_rows(
                lambda rows: pc.is_in(
                    pc.utf8_slice_codeunits(rows["summary"], 0, _SUMMARY_HASH), endings
                )
            )
            for keys in (places, removals):  # in this order, so that no video is listed again
                for log in self._logs:
                    log.remove_rows(among(keys))
            for log in (self.tracks, *self._logs):
                log.clear_leftovers()
            self.scans.update()
        self._id_claims.clear_leftovers()

    def _complete_copies(self) -> None:
        copies = [{_key(row): row for row in _rows(log.read(set()))} for log in self._logs]
        for log, own, other in zip(self._logs, copies, reversed(copies), strict=True):
            if lacking := [row for key, row in other.items() if key not in own]:
                log.add(pa.Table.from_pylist(lacking, _VIDEOS))

    def _recorded(self) -> set[str]:
        return {r.video.summary if r.video else r.address for r in self._history.values()}

    def _write(self, rows: Sequence[dict[str, Any]]) -> None:
        if not rows:
            return
        if not all(self._seen):  # as an earlier release left it
            self._complete_copies()
        latest_ns = max(self._history, default=(0,))[0]  # another writer's clock may be ahead
        stamp = {"written_ns": max(time.time_ns(), latest_ns + 1), "is_id_settled": True}
        table = pa.Table.from_pylist([row | stamp for row in rows], _VIDEOS)
        for log in self._logs:
            log.add(table)
        self.refresh()

    @contextmanager
    def _named(
        self, videos: list[CatalogueVideo], removed: Collection[str]
    ) -> Iterator[list[CatalogueVideo]]:
        """The videos with their ids, which no other writer can take until the block ends."""
        rivals: dict[str, set[Name]] = defaultdict(set)
        is_gone = cache(lambda address: Location.parse(address).is_gone())

        def choose() -> list[CatalogueVideo]:
            self.refresh()
            ids, named = self._replay()[1], []
            for address in set(removed) - {video.address for video in videos}:
                ids.remove(address)
            for video in videos:
                ids.add(name := ids.choose(video.name, rivals, is_gone))
                named.append(replace(video, id=name.id))
            return named

        named = choose()
        while named:
            claims = [video.name._asdict() | {"summary": video.summary} for video in named]
            with self._id_claims.holding(claims) as others:
                for claim in others:
                    rivals[claim["id"]].add(Name(*(claim[key] for key in Name._fields)))
                claimed, named = named, choose()
                if named == claimed:
                    yield named
                    return
        yield []

    def _replay(self) -> tuple[dict[str, CatalogueVideo], Ids]:
        """The videos by address, and what every id has meant."""
        videos: dict[str, CatalogueVideo] = {}
        ids, records = Ids(), sorted(self._history.values(), key=lambda r: r.written_ns)

        def put(address: str, video: CatalogueVideo | None) -> None:
            videos.pop(address, None)
            ids.remove(address)
            if video:
                videos[address] = video
                ids.add(video.name)

        earlier = list(takewhile(lambda record: not record.is_id_settled, records))
        for record in earlier:
            put(record.address, record.video)
        for name in ids_as_first_shown([video.name for video in videos.values()]):
            put(name.address, replace(videos[name.address], id=name.id))
        for _, address, video, _ in records[len(earlier) :]:
            # Only an earlier release, or a writer that outlasts its claim, can write a clash.
            put(address, replace(video, id=address) if video and ids.clashes(video.name) else video)
        return videos, ids


def catalogue_of(index: RegionIndex) -> Catalogue:
    assert isinstance(index.folder, Location)  # a job's private index has none
    return Catalogue(index.folder / FOLDER / _short_hash((index.detector_hash, index.views_hash)))


def catalogues_in(index: Location) -> list[Catalogue]:
    """One for each pair of models that has filled it."""
    folder = index / FOLDER
    return [Catalogue(folder / info.base_name) for info in folder.entries() if info.is_folder]


def summary_name(content_hash: str, sampling: Sampling) -> str:
    return f"{content_hash[-_SUMMARY_HASH:]}{_short_hash(sampling)}"


def entry_of(index: RegionIndex, video: CatalogueVideo) -> IndexEntry:
    """Of a listed video, at whichever preset it was indexed."""
    entry = replace(index, sampling=video.sampling).find(video.entry_hash)
    if entry is None or entry.lacks_views:
        raise FileNotFoundError("its entry in the index is missing or damaged")
    return entry


def _rows(tables: Iterable[pa.Table]) -> Iterator[dict[str, Any]]:
    return (row for t in tables for batch in t.to_batches(1024) for row in batch.to_pylist())


def _key(row: dict[str, Any]) -> tuple[int, str]:
    return row["written_ns"], row["address"]


def _record(row: dict[str, Any]) -> _Record:
    written_ns, is_id_settled, video = row.pop("written_ns"), row.pop("is_id_settled"), None
    if row["content_hash"]:
        row["facts"] = VideoFacts.from_json(json.loads(row["facts"]))
        row["sampling"] = _sampling(row["sampling"])
        video = CatalogueVideo(**row)
    return _Record(written_ns, row["address"], video, bool(is_id_settled))


@cache
def _sampling(text: str) -> Sampling:
    return Sampling(**json.loads(text))


@cache
def _short_hash(value: object) -> str:
    fields = asdict(value) if isinstance(value, Sampling) else value
    return hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:16]
