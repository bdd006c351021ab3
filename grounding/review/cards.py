"""The hits of a search as the page's cards, each with its mark."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.labels.reading import Label, sentence_key
from grounding.results.evidence import shown_parts
from grounding.results.hits import Hit
from grounding.review.marks import PageHit, mark_of
from grounding.review.sources import IndexSource, KnownVideo, Search, Source

Card = dict[str, Any]
_FACTS = ("score", "duration_s", "width", "height", "notes", "start_at")
_SAME_TIME_S = 0.01
_MOST_DOUBTFUL = 3  # the page offers the first of them that it has not shown in another form
_DOUBT = 0.3  # how far from the threshold a score may be, and its hit be in doubt
_LOOKED_FURTHER = 24  # hits, past those that the page has


class Cards:
    def __init__(self, source: Source, verdicts: Mapping[str, Label], search: Search) -> None:
        self._source, self._verdicts, self._search = source, verdicts, search
        self._index = source if isinstance(source, IndexSource) else None
        # Where marks are corrections, a search gives right hits as marked, and no wrong ones.
        self._learner = self._index if self._index and self._index.learns else None
        if search.like:
            self._learner = None
        key = sentence_key(search.q)
        self._own = [v for v in verdicts.values() if sentence_key(v.sentence or "") == key]

    def page(self, limit: int, video_id: str | None) -> tuple[list[Card], bool]:
        """And whether there may be more."""
        hits = self._source.hits(self._search, limit, video_id)
        return self._listed(list(map(self._of_hit, hits)), limit, video_id)

    def ranking(self, limit: int, passed: Container[str]) -> dict[str, Any]:
        """A page, the hits just below it, and the unmarked ones nearest the threshold.

        It is all from one search, since a user is waiting.
        """
        threshold = self._search.threshold
        wider = self._search.model_copy(update={"min_score": max(threshold - _DOUBT, 0)})
        cards = list(map(self._of_hit, self._source.hits(wider, limit + _LOOKED_FURTHER, None)))
        found = [card for card in cards if card["score"] >= threshold][:limit]
        hits, has_more = self._listed(found, limit, None)
        doubts = [
            card
            for card in cards
            if card["score"] <= threshold + _DOUBT and not card["mark"] and card["id"] not in passed
        ]
        doubts.sort(key=lambda card: abs(card["score"] - threshold))
        return {
            "hits": hits,
            "has_more": has_more,
            "below": cards[len(found) :],
            "doubtful": doubts[:_MOST_DOUBTFUL],
        }

    def gaps(self) -> list[str]:
        return self._index.gaps() if self._index else []

    def calls_left(self) -> int:
        return self._index.calls_left if self._index else 0

    def undated_count(self) -> int:
        return self._index.undated_count(self._search) if self._index else 0

    def _listed(
        self, cards: list[Card], limit: int, video_id: str | None
    ) -> tuple[list[Card], bool]:
        """Each once. The wrong hits come last, so that their marks can be taken back."""
        has_more, by_id = len(cards) >= limit, dict[str, Card]()
        for card in chain(cards, self._wrong(video_id) if self._learner and not has_more else ()):
            by_id.setdefault(card["id"], card)
        return list(by_id.values()), has_more

    def _of_hit(self, hit: Hit) -> Card:
        # What is like a hit is judged by that hit's sentence.
        page_hit = PageHit.of(hit, self._search.q if self._search.like else hit["sentence"])
        if self._learner and hit["score"] == 1:
            if verdict := self._maker_of(page_hit):
                page_hit = page_hit.as_marked(verdict)
        elif (by_name := page_hit.id_by(page_hit.video_id)) in self._verdicts:
            # Labels that have no hash were named by their video's id.
            content_hash = self._verdicts[by_name].content_hash
            page_hit.verdict_id = by_name if content_hash in (None, hit["content_hash"]) else None
        return self._card(page_hit, hit) | {"parts": list(map(asdict, shown_parts(hit)))}

    def _maker_of(self, hit: PageHit) -> Label | None:
        """The verdict that this right hit comes from."""
        makers = [
            verdict
            for verdict in self._own
            if verdict.span_s
            and len(verdict.boxes)
            and abs(verdict.span_s[0] - hit.start_s) + abs(verdict.span_s[1] - hit.end_s)
            < _SAME_TIME_S
            and any(video.id == hit.video_id for video in self._videos_of(verdict))
        ]

        def distance(verdict: Label) -> float:
            time_s, *box = hit.boxes[0]
            return float(np.abs(verdict.boxes_at(np.array([time_s])) - box).sum())

        return min(makers, key=distance, default=None)

    def _wrong(self, video_id: str | None) -> Iterable[Card]:
        for verdict in self._own:
            if not verdict.is_wrong_hit:
                continue
            start_s, end_s = verdict.range_s
            said: Card = {"sentence": verdict.sentence, "start_s": start_s, "end_s": end_s}
            said["boxes"] = verdict.boxes.tolist()
            for video in self._videos_of(verdict):
                place: Card = {"video_id": video.id, "content_hash": video.content_hash}
                hit = PageHit(verdict_id=verdict.id, **place, **said)
                if video_id in (None, video.id) and self._taken(hit).any():
                    facts: Card = asdict(video) | {"score": 0.0, "notes": [], "start_at": None}
                    yield self._card(hit, facts) | {"parts": []}

    def _taken(self, hit: PageHit) -> NDArray[np.bool_]:
        """Which of its boxes are in the search's time and zone."""
        if not self._index:
            return np.ones(len(hit.boxes), bool)
        return self._index.takes_boxes(self._search, hit.video_id, np.array(hit.boxes))

    def _key_box(self, hit: PageHit, verdict: Label | None) -> int:
        """The box to picture: the middle one of those that the search and the mark are about."""
        start_s, end_s = (verdict and verdict.span_s) or (-np.inf, np.inf)
        in_span = np.array([start_s <= box[0] < end_s for box in hit.boxes])
        merit = 2 * in_span + self._taken(hit)
        best = np.flatnonzero(merit == merit.max())
        return int(best[(len(best) - 1) // 2])

    def _videos_of(self, verdict: Label) -> list[KnownVideo]:
        return self._learner.videos_of(verdict, self._search) if self._learner else []

    def _card(self, page_hit: PageHit, facts: Mapping[str, Any]) -> Card:
        verdict = self._verdicts.get(page_hit.label_id)
        mark = mark_of(verdict).model_dump() if verdict else None
        known = {key: facts[key] for key in _FACTS}
        return (
            page_hit.model_dump()
            | known
            | {"id": page_hit.id, "label_id": page_hit.label_id, "mark": mark}
            | {"key_box": self._key_box(page_hit, verdict)}
        )
