"""The best rows of an output, found in memory that does not grow with it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from grounding.index.catalogue import CatalogueVideo
from grounding.io.globs import composed
from grounding.io.sorting import SortedOnDisk
from grounding.io.storage import Location, printable
from grounding.io.times import iso_time
from grounding.results.folder import OutputFolder
from grounding.results.schema import BOX, GONE, TUBES, VIDEOS, QueryTubes, finished_rows
from grounding.stgrn.tubes.values import PartScore, Tube
from grounding.video.finding import VideoFile
from grounding.video.values import VideoFacts

# A row of `tubes`, with its video's `duration_s`, `width`, `height`, `fps`, `frame_count`, `notes`
# and `modified_ns`, and with `start_at`: the time on the clock, or None. Times are in ISO 8601.
Hit = dict[str, Any]
OF_VIDEO = "duration_s width height fps frame_count notes recorded_at modified_ns".split()
HitKey = tuple[str, str, int]
_KEYS = ("video_id", "query_id", "rank")
_BEST_FIRST = [("score", "descending"), *((key, "ascending") for key in _KEYS)]
_BULKY = ("boxes", "parts")  # read only for the rows that are shown
_WITHOUT_BOXES = [name for name in TUBES.names if name not in _BULKY]
_NO_ROWS = pa.schema([*map(TUBES.field, _WITHOUT_BOXES), ("part", pa.string())]).empty_table()
_GATHERED_ROWS = 16_384
_MOST_RANKED = 10_000  # a larger limit is served by sorting on disk


@dataclass(frozen=True, slots=True)
class HitFilter:
    sentence: str | None = None  # part of it, in any case
    video: str | None = None  # part of its id
    min_score: float | None = None  # None: the rows that are found
    is_exact: bool = False  # the sentence and the id are given whole
    new_since: datetime | None = None
    without: frozenset[HitKey] = frozenset()

    def apply(self, rows: pa.Table) -> pa.Table:
        least = self.min_score
        rows = rows.filter(
            rows["found"] if least is None else pc.greater_equal(rows["score"], least)
        )
        for column, text in (("sentence", self.sentence), ("video_id", self.video)):
            if text:
                values = rows[column].unique()
                wanted = values.filter(self._matches(text, values))
                rows = rows.filter(pc.is_in(rows[column], wanted))
        if self.new_since:
            rows = rows.filter(pc.greater_equal(rows["first_found_at"], self.new_since))
        if self.without and len(rows):
            rows = rows.filter([key not in self.without for key in _tuples(rows, _KEYS)])
        return rows

    def _matches(self, text: str, values: pa.Array) -> pa.Array:
        if self.is_exact:
            return pc.equal(values, printable(text))
        names = pa.array(map(composed, values.to_pylist()), pa.string())
        return pc.match_substring(names, composed(printable(text)), ignore_case=True)


class Ranking:
    """The best `limit` of the rows that it is shown, best first.

    `order` may rearrange or drop rows by their places within their sentences.
    """

    def __init__(
        self, limit: int, order: Callable[[NDArray[np.int64]], NDArray[np.int64]] | None = None
    ) -> None:
        self.rows, self.seen = _NO_ROWS, 0
        self._limit, self._order = limit, order

    def add(self, rows: pa.Table) -> None:
        self.seen += len(rows)
        if self._order is None and len(self.rows) == self._limit:
            rows = rows.filter(pc.greater_equal(rows["score"], self.rows["score"][-1]))
        if not len(rows):
            return
        rows = pa.concat_tables([self.rows, rows])
        best = pc.sort_indices(rows, _BEST_FIRST).to_numpy()
        if self._order:
            places = _places_within_sentence(rows["sentence"].take(best))
            best = best[np.sort(self._order(places)[: self._limit])]
        self.rows = rows.take(best[: self._limit])


@dataclass(frozen=True, slots=True)
class BestHits:
    hits: list[Hit]
    matching: int
    all_rows: int


def best_hits(
    folder: OutputFolder, wanted: HitFilter, limit: int, *, with_spans: bool = False
) -> BestHits:
    """`with_spans` leaves out the rows of queries whose range held no frame."""

    def read() -> BestHits:
        ranking, total = Ranking(limit), 0
        for rows in rows_without_boxes(folder):
            total += len(rows)
            ranking.add(wanted.apply(with_a_span(rows) if with_spans else rows))
        return BestHits(as_hits(folder, ranking.rows), ranking.seen, total)

    return folder.read_steadily(read)


def all_hits(folder: OutputFolder, wanted: HitFilter, limit: int | None) -> Iterator[Hit]:
    """Best first, however many they are."""

    def keyed() -> Iterator[tuple[tuple[Any, ...], Hit]]:
        for _, rows in folder.tube_batches(of_video=OF_VIDEO):
            for hit in map(_dated, wanted.apply(rows).to_pylist()):
                yield (-hit["score"], *(hit[key] for key in _KEYS)), hit

    if limit and limit <= _MOST_RANKED:
        return iter(best_hits(folder, wanted, limit).hits)
    return islice(folder.read_steadily(lambda: SortedOnDisk(keyed(), key_length=4)), limit)


def with_a_span(rows: pa.Table) -> pa.Table:
    """A query whose range held no frame has none."""
    return rows.filter(pc.is_valid(rows["start_s"]))


def key_of(hit: Hit) -> HitKey:
    return hit["video_id"], hit["query_id"], hit["rank"]


def whole_hits(folder: OutputFolder, video_ids: Iterable[str]) -> Iterator[Hit]:
    """Every row of these videos."""
    names = pa.array(video_ids, pa.string())
    for _, rows in folder.tube_batches(of_video=OF_VIDEO, video_ids=names) if len(names) else ():
        yield from map(_dated, rows.to_pylist())


def rows_without_boxes(folder: OutputFolder, of_video: Sequence[str] = ()) -> Iterator[pa.Table]:
    """Every committed row, in batches, less its bulky columns. `part` names its file."""
    held, count = [], 0
    for part, rows in folder.tube_batches(_WITHOUT_BOXES, of_video=of_video):
        held.append(rows.append_column("part", pa.repeat(part, len(rows))))
        if (count := count + len(rows)) >= _GATHERED_ROWS:
            yield pa.concat_tables(held)
            held, count = [], 0
    if held:
        yield pa.concat_tables(held)


def as_hits(folder: OutputFolder, rows: pa.Table) -> list[Hit]:
    """Some of `rows_without_boxes`, made whole."""
    hits: list[Hit] = rows.to_pylist()
    by_part: dict[str, dict[tuple[Any, ...], Hit]] = defaultdict(dict)
    for hit in hits:
        by_part[hit.pop("part")][tuple(hit[key] for key in _KEYS)] = hit
        hit |= {"boxes": [], "parts": [], **dict.fromkeys(OF_VIDEO), "notes": []}
    names = pa.array({hit["video_id"] for hit in hits}, VIDEOS.field("video_id").type)
    for part, table in folder.tube_batches([*_KEYS, *_BULKY], list(by_part), OF_VIDEO, names):
        for place, key in enumerate(_tuples(table, _KEYS)):
            if key in by_part[part]:
                by_part[part][key].update(table.slice(place, 1).to_pylist()[0])
    return list(map(_dated, hits))


def hit_of(video: CatalogueVideo, query_id: str, sentence: str, rank: int, tube: Tube) -> Hit:
    """A tube that a search has found, with just what a job would have written."""
    place = Location.parse(video.address)
    file, answer = (
        VideoFile(video.id, place, place.parent, 0, 0),
        QueryTubes(query_id, sentence, [tube]),
    )
    rows = finished_rows(
        file, video.content_hash, video.facts, [answer], threshold=0, only_found=False
    )
    assert rows.tubes is not None
    hit = rows.tubes.to_pylist()[0] | {name: rows.video[name] for name in OF_VIDEO}
    return _dated(hit | {"rank": rank, "notes": hit["notes"] + [GONE] * video.is_gone})


def with_tube(hit: Hit, tube: Tube) -> Hit:
    """The hit, with all that this tube says in place of its own."""
    place = Location.parse(hit["video"])
    file = VideoFile(hit["video_id"], place, place.parent, 0, 0)
    facts = VideoFacts(hit["duration_s"], hit["width"], hit["height"], hit["frame_count"], 0, None)
    answer = QueryTubes(hit["query_id"], hit["sentence"], [tube])
    rows = finished_rows(file, hit["content_hash"], facts, [answer], threshold=0, only_found=False)
    assert rows.tubes is not None
    (row,) = rows.tubes.drop_columns(["rank", "found", "first_found_at"]).to_pylist()
    return hit | dict(row)


def tube_of(hit: Hit) -> Tube:
    """The reverse of `with_tube`."""
    columns = {name: np.array([box[name] for box in hit["boxes"]]) for name in BOX.names}
    pixels = np.column_stack([columns[name] for name in ("x1", "y1", "x2", "y2")])
    return Tube(
        hit["score"],
        hit["start_s"],
        hit["end_s"],
        columns["time_s"],
        columns["frame"],
        (pixels / ([hit["width"], hit["height"]] * 2)).astype(np.float32),
        columns["score"].astype(np.float32),
        parts=tuple(PartScore(**part) for part in hit["parts"]),
    )


def _dated(hit: Hit) -> Hit:
    recorded_at, start_s = hit.pop("recorded_at"), hit["start_s"]
    hit["start_at"] = None
    if recorded_at and start_s is not None:
        hit["start_at"] = iso_time(recorded_at + timedelta(seconds=start_s), "milliseconds")
    hit["first_found_at"] = hit["first_found_at"] and iso_time(hit["first_found_at"])
    hit["notes"] += [hit["note"]] if hit["note"] else []
    return hit


def _tuples(table: pa.Table, columns: Iterable[str]) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].to_pylist() for name in columns), strict=True)


def _places_within_sentence(sentences: pa.ChunkedArray) -> NDArray[np.int64]:
    """For each, how many of its kind come before it."""
    kinds = pc.dictionary_encode(sentences.combine_chunks()).indices.to_numpy()
    order = np.argsort(kinds, kind="stable")
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(kinds[order], kinds[order])
    return places
