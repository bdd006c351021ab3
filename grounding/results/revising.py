"""Putting hits whose scores have changed back among an output's committed rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from grounding.results.folder import OutputFolder
from grounding.results.history import History
from grounding.results.hits import Hit, HitKey, key_of, tube_of
from grounding.results.schema import TUBES
from grounding.results.writer import OutputWriter
from grounding.stgrn.tubes.joining import is_same_hit

_CHANGING = ("score", "start_s", "end_s", "boxes", "parts", "verified", "note")


def revise_hits(
    folder: OutputFolder,
    writer: OutputWriter,
    hits: Sequence[Hit],
    *,
    threshold: float,
    only_found: bool,
) -> None:
    """Each query's rows in a video are ranked again, and change together."""
    revised = {key_of(hit): hit for hit in hits}
    by_query = {key[:2]: hit for key, hit in revised.items()}
    video_ids = pa.array({key[0] for key in revised}, pa.string())

    def tubes(part: str) -> Iterator[pa.Table]:
        groups: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
        for _, rows in folder.tube_batches(None, [part]):
            keys = zip(rows["video_id"].to_pylist(), rows["query_id"].to_pylist(), strict=True)
            is_touched = pa.array([key in by_query for key in keys], pa.bool_())
            yield rows.filter(pc.invert(is_touched))
            for row in rows.filter(is_touched).to_pylist():
                groups[key_of(row)[:2]].append(_revised(row, revised, threshold, writer.history))
        for key, group in groups.items():
            kept = _distinct(
                [row for row in group if row["found"] or not only_found], by_query[key]
            )
            yield pa.Table.from_pylist([r | {"rank": n} for n, r in enumerate(kept, 1)], TUBES)

    for part, videos in list(folder.video_parts(["video_id"])):
        if pc.any(pc.is_in(videos["video_id"], video_ids)).as_py():
            writer.parts.replace([part], tubes(part), [folder.read_videos(part)])


def _revised(
    row: dict[str, Any], revised: dict[HitKey, Hit], threshold: float, history: History
) -> dict[str, Any]:
    if (hit := revised.get(key_of(row))) is None:
        return row
    found, at = hit["score"] >= threshold, row["first_found_at"]
    if found:
        at = at or history.started_at
    elif at and history.new_since and at >= history.new_since:  # nobody has been told of it
        at = None
    return row | {name: hit[name] for name in _CHANGING} | {"found": found, "first_found_at": at}


def _distinct(rows: list[dict[str, Any]], video: Hit) -> list[dict[str, Any]]:
    """Best first."""
    kept: list[dict[str, Any]] = []
    for row in sorted(rows, key=lambda row: (-row["score"], row["rank"])):
        checked = (other for other in kept if None not in (row["verified"], other["verified"]))
        if not any(is_same_hit(tube_of(video | row), tube_of(video | other)) for other in checked):
            kept.append(row)
    return kept
