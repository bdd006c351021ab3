"""The best hits of a job that has just ended, and their pictures."""

from dataclasses import dataclass

from grounding.io.storage import Location
from grounding.planning.plan import Planner
from grounding.report.pictures import write_pictures
from grounding.results.hits import Hit, ranks_within_sentence, rows_without_boxes, with_boxes

_BEST_HITS = 20


@dataclass(frozen=True, slots=True)
class Highlights:
    hits: list[Hit]  # the best of each sentence, found or not, then further ones that are found
    sentences_left_out: int
    pictures: list[Location]


def highlights(planner: Planner) -> Highlights:
    rows = rows_without_boxes(planner.folder)
    sentences = len(rows["sentence"].unique())
    per_sentence = min(max(_BEST_HITS // max(sentences, 1), 1), 5)
    best = rows.filter(ranks_within_sentence(rows) < per_sentence).slice(0, _BEST_HITS)
    by_sentence: dict[str, list[Hit]] = {}
    for hit in with_boxes(planner.folder, best):
        if hit["found"] or hit["sentence"] not in by_sentence:
            by_sentence.setdefault(hit["sentence"], []).append(hit)
    hits = [hit for group in by_sentence.values() for hit in group]
    videos = {video.id: video.location for video in planner.videos}
    pictures = write_pictures(planner.folder, [hit for hit in hits if hit["found"]], videos)
    return Highlights(hits, sentences - len(by_sentence), pictures)
