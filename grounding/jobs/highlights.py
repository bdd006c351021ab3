"""The best hits of a job that has just ended, and their pictures."""

from dataclasses import dataclass

import numpy as np

from grounding.io.storage import Location
from grounding.jobs.planning.plan import Planner
from grounding.results.hits import Hit, Ranking, as_hits, rows_without_boxes
from grounding.results.pictures import write_pictures

_BEST_HITS = 20


@dataclass(frozen=True, slots=True)
class Highlights:
    hits: list[Hit]  # the best of each sentence, found or not, then further ones that are found
    sentences_left_out: int
    pictures: list[Location]


def highlights(planner: Planner) -> Highlights:
    per_sentence = min(max(_BEST_HITS // len({query.sentence for query in planner.queries}), 1), 5)
    ranking = Ranking(_BEST_HITS, lambda places: np.flatnonzero(places < per_sentence))
    sentences: set[str] = set()
    for rows in rows_without_boxes(planner.folder):
        ranking.add(rows)
        sentences.update(rows["sentence"].unique().to_pylist())
    by_sentence: dict[str, list[Hit]] = {}
    for hit in as_hits(planner.folder, ranking.rows):
        if hit["found"] or hit["sentence"] not in by_sentence:
            by_sentence.setdefault(hit["sentence"], []).append(hit)
    hits = [hit for group in by_sentence.values() for hit in group]
    shown = {hit["video_id"] for hit in hits}
    videos = {video.id: video.location for video in planner.videos if video.id in shown}
    pictures = write_pictures(planner.folder, [hit for hit in hits if hit["found"]], videos)
    return Highlights(hits, len(sentences) - len(by_sentence), pictures)
