"""The best rows of an output, found without holding all of its boxes in memory."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from grounding.results.folder import OutputFolder
from grounding.results.schema import TUBES

Hit = dict[str, Any]  # a row of `tubes`
_WITHOUT_BOXES = [name for name in TUBES.names if name != "boxes"]


def rows_without_boxes(folder: OutputFolder) -> pa.Table:
    """Every committed row without its boxes, best first, with the `part` that holds it."""
    tables = [
        TUBES.empty_table().select(_WITHOUT_BOXES).append_column("part", pa.array([], pa.string()))
    ]
    tables += [
        rows.append_column("part", pa.repeat(part, len(rows)))
        for part, rows in folder.tube_parts(_WITHOUT_BOXES)
    ]
    order = [
        ("score", "descending"),
        ("video_id", "ascending"),
        ("query_id", "ascending"),
        ("rank", "ascending"),
    ]
    return pa.concat_tables(tables).sort_by(order)


def ranks_within_sentence(rows: pa.Table) -> NDArray[np.int64]:
    """For each row, how many rows of its sentence come before it."""
    sentences = pc.dictionary_encode(rows["sentence"].combine_chunks()).indices.to_numpy()
    order = np.argsort(sentences, kind="stable")
    places = np.empty(len(order), np.int64)
    places[order] = np.arange(len(order)) - np.searchsorted(sentences[order], sentences[order])
    return places


def with_boxes(folder: OutputFolder, rows: pa.Table) -> list[Hit]:
    hits: list[Hit] = rows.to_pylist()
    by_part: dict[str, dict[tuple[Any, ...], Hit]] = defaultdict(dict)
    keys = ("video_id", "query_id", "rank")
    for hit in hits:
        by_part[hit.pop("part")][tuple(hit[key] for key in keys)] = hit
    for part, wanted in by_part.items():
        table = folder.read_part("tubes", part, [*keys, "boxes"])
        for place, key in enumerate(zip(*(table[name].to_pylist() for name in keys), strict=True)):
            if key in wanted:
                wanted[key]["boxes"] = table["boxes"][place].as_py()
    return hits


@dataclass(frozen=True, slots=True)
class HitFilter:
    sentence: str | None = None  # part of it, in any case
    video: str | None = None  # part of its id
    min_score: float | None = None  # None: the rows that are found

    def apply(self, rows: pa.Table) -> pa.Table:
        keep = (
            rows["found"]
            if self.min_score is None
            else pc.greater_equal(rows["score"], self.min_score)
        )
        for column, text in (("sentence", self.sentence), ("video_id", self.video)):
            if text:
                keep = pc.and_(keep, pc.match_substring(rows[column], text, ignore_case=True))
        return rows.filter(keep)
