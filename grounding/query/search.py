"""One search of an index: it grounds the likeliest windows until more would not change its hits."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from heapq import nsmallest
from typing import NamedTuple, Protocol

import numpy as np

from grounding.errors import InputError
from grounding.geometry import Floats
from grounding.index.catalogue import CatalogueVideo
from grounding.io.memory import release_free_memory
from grounding.query.filters import Filters
from grounding.query.first_stage import FirstStage
from grounding.query.path import Answer, VideoQuery
from grounding.query.retrieval import Retriever
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import Window
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import Extent, JudgedHits
from grounding.stgrn.tubes.values import Tube

# A window costs as much to ground as its frames and this many more. A frame takes about 1 ms.
_WINDOW_COST = 12
_COST_A_HIT, _LEAST_HITS = 55, 20  # what each hit that is asked for may cost; a search pays for 20
_MARGIN = 5.0  # logits: a window whose estimate is further below the last hit is not grounded
_LIKELY_MARGIN = 0.5  # logits: estimates run low, so a window this close may well beat the last hit


class SearchQuery(Protocol):
    """A sentence or an example."""

    @property
    def id(self) -> str: ...

    @property
    def sentence(self) -> str: ...

    def estimates(self, stage: FirstStage) -> Floats:
        """[rows]: roughly the logit of the score."""

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        """Best first."""


class FoundTube(NamedTuple):
    video: CatalogueVideo
    query_id: str
    sentence: str
    rank: int  # among those found in its video
    tube: Tube


@dataclass(frozen=True, slots=True)
class Findings:
    tubes: list[FoundTube]  # best first
    is_complete: bool  # false if likely windows were left for want of time
    has_more: bool = False  # the limit has left hits out
    calls_left: int = 0  # that a verifier has still to make


class _Candidate(NamedTuple):
    found: FoundTube
    unfinished: frozenset[int]  # the windows, not yet grounded, that it may go on into


class SearchState:
    """A query with the work done for it, so that asking for more hits goes on from there."""

    def __init__(
        self,
        retriever: Retriever,
        query: SearchQuery,
        limits: TubeLimits,
        judged: Mapping[str, JudgedHits],
        *,
        one_a_moment: bool,
        least_score: float | None = None,
    ) -> None:
        """`judged` is by content hash. `one_a_moment` gives only the best of hits at one time.

        With a `least_score`, it also gives the near misses that a job would have rows for.
        """
        self._least_score = limits.threshold if least_score is None else least_score
        self._retriever, self._query, self._limits = retriever, query, limits
        self.judged, self._one_a_moment = judged, one_a_moment
        self._estimates: Floats = np.zeros(0, np.float32)
        self._grounded: dict[int, list[Tube]] = {}  # by window
        self._unreadable: set[int] = set()  # windows, which the next search tries again

    def best(self, limit: int, filters: Filters) -> Findings:
        retriever, stage = self._retriever, self._retriever.stage
        self._unreadable.clear()
        if not retriever.videos:
            return Findings([], is_complete=True)
        if len(self._estimates) != len(stage):
            self._estimates = self._query.estimates(stage)
        opened: dict[str, set[int]] = defaultdict(set)  # the windows in use, by summary
        # Right hits are there from the start, whatever the first stage thinks of their windows.
        candidates = {
            summary: list(self._candidates(summary, set(), filters))
            for summary, copies in (retriever.copies.items() if self.judged else ())
            if copies[0].content_hash in self.judged
        }

        def ground(windows: Iterable[int]) -> list[_Candidate]:
            for window in windows:
                opened[summary := stage.windows[window].summary].add(window)
                candidates[summary] = list(self._candidates(summary, opened[summary], filters))
            every = (candidate for own in candidates.values() for candidate in own)
            return nsmallest(limit, every, _best_first)

        best, is_complete, budget = ground([]), True, _COST_A_HIT * max(limit, _LEAST_HITS)
        likeliest = retriever.likeliest(self._estimates, filters, budget // _WINDOW_COST + 1)
        for count, (window, estimate) in enumerate(likeliest.items()):
            to_beat = best[-1].found.tube.score if len(best) == limit else self._least_score
            lead = estimate - _logit(to_beat)
            # Long windows soon use the budget up, but each hit must be allowed a window.
            if lead < -_MARGIN or (budget <= 0 and (lead < 0 or count >= limit)):
                is_complete = lead < -_LIKELY_MARGIN
                break
            budget -= _WINDOW_COST + stage.windows[window].frames
            best = ground([window])
        while unfinished := {window for candidate in best for window in candidate.unfinished}:
            best = ground(sorted(unfinished))
        release_free_memory()  # or else each search's scratch arrays add to the next one's
        return Findings([candidate.found for candidate in best], is_complete)

    def hits_in(
        self, video: CatalogueVideo, near_s: float | None = None
    ) -> tuple[list[Tube], JudgedHits]:
        """Its hits, found or not, and the verdicts that have shaped them.

        Every window is grounded, or with `near_s` the one that has that time furthest inside it.
        """
        places = self._retriever.stage.windows
        windows = list(self._retriever.stage.windows_of[video.summary])
        if near_s is not None:
            depths_s = [min(near_s - places[n].start_s, places[n].end_s - near_s) for n in windows]
            windows = [windows[int(np.argmax(depths_s))]]
        judged = self.judged.get(video.content_hash, JudgedHits())
        hits = self._answer(windows, judged).hits()
        if not self._unreadable.isdisjoint(windows):
            self._unreadable.clear()
            raise InputError(f"the index has lost part of {video.id}, which may hold its best hit.")
        return hits, judged

    def _answer(self, windows: Iterable[int], judged: JudgedHits) -> Answer:
        answer = Answer(VideoQuery(judged=judged), self._limits)
        for window in sorted(windows):
            answer.add(self._tubes(window, judged), self._retriever.next_start_s(window))
        return answer

    def _candidates(self, summary: str, opened: set[int], filters: Filters) -> Iterator[_Candidate]:
        """A video's found hits, as a job would give them if it had only these windows."""
        copies, query = self._retriever.copies[summary], self._query
        judged = self.judged.get(copies[0].content_hash, JudgedHits())
        answer = self._answer(opened, judged)
        hits, tubes = answer.hits(), answer.tubes()
        shown: set[tuple[str, int]] = set()  # a video with several paths gives each hit once
        for video in filter(filters.takes, copies):
            given: list[Tube] = []
            for rank, hit in enumerate(hits, 1):
                may_repeat = hit.is_confirmed or not self._one_a_moment
                is_repeat = not may_repeat and any(_during(hit, other) for other in given)
                is_found = hit.score >= self._least_score
                if is_found and not is_repeat and filters.takes_tube(video, hit):
                    given.append(hit)
                    if (video.id, rank) in shown:
                        continue
                    shown.add((video.id, rank))
                    sources = (tube for tube in tubes if _is_part(hit, tube))
                    unfinished = {n for tube in sources for n in self._reached(tube, opened)}
                    found = FoundTube(video, query.id, query.sentence, rank, hit)
                    yield _Candidate(found, frozenset(unfinished))

    def _tubes(self, number: int, judged: JudgedHits) -> list[Tube]:
        if number not in self._grounded and number not in self._unreadable:
            if read := self._retriever.window(number):
                self._grounded[number] = self._query.tubes(*read, judged.wrong)
            else:
                self._unreadable.add(number)
        return self._grounded.get(number, [])

    def _reached(self, tube: Tube, opened: set[int]) -> Iterator[int]:
        """The windows next to those in use that this tube reaches into."""
        stage = self._retriever.stage
        own = stage.windows_of[stage.windows[next(iter(opened))].summary]
        for number in {n + step for n in opened for step in (-1, 1) if n + step in own} - opened:
            place = stage.windows[number]
            if tube.start_s < place.end_s and tube.end_s > place.start_s:
                yield number


def _best_first(candidate: _Candidate) -> tuple[float, str, int]:
    found = candidate.found
    return -found.tube.score, found.video.id, found.rank


def _is_part(hit: Tube, tube: Tube) -> bool:
    """Is the hit this tube of the model's, or what a verdict has left of it?"""
    is_within = tube.start_s <= hit.start_s and hit.end_s <= tube.end_s
    return is_within and hit.score == tube.score and not hit.is_confirmed


def _during(tube: Tube, other: Tube) -> bool:
    shared_s = min(tube.end_s, other.end_s) - max(tube.start_s, other.start_s)
    return shared_s > min(tube.end_s - tube.start_s, other.end_s - other.start_s) / 2


def _logit(score: float) -> float:
    score = min(max(score, 1e-12), 1 - 1e-12)
    return math.log(score / (1 - score))
