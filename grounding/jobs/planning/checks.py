"""Which of an output's rows a job's verifier is to check."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from grounding.language.values import Reading
from grounding.query.verifying.verifier import least_checked
from grounding.results.folder import OutputFolder
from grounding.results.history import History
from grounding.results.hits import Hit, Ranking, as_hits, rows_without_boxes, with_a_span


def hits_to_check(
    folder: OutputFolder,
    history: History,
    readings: Mapping[str, Reading],
    *,
    limit: int,
    threshold: float,
) -> list[Hit]:
    """Each sentence's best in the videos that are new to the verifier, and those that failed.

    What an interrupted run has checked counts toward the limit.
    """
    sentences = pa.array(readings, pa.string())
    floors = pa.array([least_checked(reading, threshold) for reading in readings.values()])
    fresh, failed = (
        Ranking(limit * len(readings), lambda places: np.flatnonzero(places < limit))
        for _ in range(2)
    )
    used = Counter[str]()
    for rows in map(with_a_span, rows_without_boxes(folder, ["committed_at"])):
        until = history.verified_until
        is_fresh = pc.greater(rows["committed_at"], until) if until else rows["score"].is_valid()
        rows = rows.drop_columns("committed_at")
        failed.add(rows.filter(pc.and_(pc.invert(is_fresh), rows["note"].is_valid())))
        rows = rows.filter(is_fresh)
        used.update(rows["sentence"].filter(rows["verified"].is_valid()).to_pylist())
        floor = floors.take(pc.index_in(rows["sentence"], sentences))
        rows = rows.filter(pc.greater_equal(rows["score"], floor))
        fresh.add(rows.filter(pc.field("verified").is_null() & (pc.field("score") < 1)))
    within = []
    for sentence in fresh.rows["sentence"].to_pylist():
        used[sentence] += 1
        within.append(used[sentence] <= limit)
    chosen = pa.concat_tables([fresh.rows.filter(pa.array(within, pa.bool_())), failed.rows])
    return as_hits(folder, chosen)
