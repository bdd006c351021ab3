"""The best hits of a job that has just ended, and their pictures."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from grounding.io.storage import Location
from grounding.jobs.planning.plan import Planner
from grounding.results.history import History
from grounding.results.hits import Hit, HitFilter, Ranking, as_hits, key_of, rows_without_boxes
from grounding.results.pictures import write_pictures

_BEST_HITS = 20


@dataclass(frozen=True, slots=True)
class Highlights:
    hits: list[
        Hit
    ]  # each sentence's best new ones, then its other best. Only a first may be a miss
    sentences_left_out: int
    pictures: list[Location]
    new_since: datetime | None = None


def highlights(planner: Planner) -> Highlights:
    per_sentence = min(max(_BEST_HITS // len({query.sentence for query in planner.queries}), 1), 5)
    ranking = Ranking(_BEST_HITS, lambda places: np.flatnonzero(places < per_sentence))
    new = Ranking(_BEST_HITS, lambda places: np.flatnonzero(places < per_sentence))
    since, sentences = History.of(planner.folder.job()).new_since, set[str]()
    for rows in rows_without_boxes(planner.folder):
        ranking.add(rows)
        new.add(HitFilter(new_since=since).apply(rows))
        sentences.update(rows["sentence"].unique().to_pylist())
    by_sentence: dict[str, list[Hit]] = {}
    best = (hit for rows in (new.rows, ranking.rows) for hit in as_hits(planner.folder, rows))
    for hit in list({key_of(hit): hit for hit in best}.values()):
        own = by_sentence.get(hit["sentence"], [])
        has_room = sum(map(len, by_sentence.values())) < _BEST_HITS and len(own) < per_sentence
        if has_room and (hit["found"] or not own):
            by_sentence[hit["sentence"]] = [*own, hit]
    hits = [hit for group in by_sentence.values() for hit in group]
    shown = {hit["video_id"] for hit in hits}
    videos = {
        video.id: video.location
        for video in planner.videos
        if video.id in shown and not video.location.is_gone()
    }
    pictures = write_pictures(planner.folder, [hit for hit in hits if hit["found"]], videos)
    return Highlights(hits, len(sentences) - len(by_sentence), pictures, since)
