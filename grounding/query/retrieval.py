"""Searching an index in one process: a first stage picks windows, and a job's code asks them."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from heapq import nsmallest
from itertools import groupby
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.index.catalogue import Catalogue, CatalogueVideo
from grounding.index.entries import DamagedEntryError
from grounding.index.store import RegionIndex
from grounding.io.memory import release_free_memory
from grounding.query.filters import NO_FILTERS, Filters
from grounding.query.first_stage import FirstStage
from grounding.regions import Regions
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.tracks import Tracks
from grounding.stgrn.graph.windows import WHOLE_VIDEO, Window
from grounding.stgrn.tubes.joining import Joiner, TubeLimits
from grounding.stgrn.tubes.judged import Extent, Pins
from grounding.stgrn.tubes.values import Tube

# A window costs as much to ground as its frames and this many more. A frame takes about 1 ms.
_WINDOW_COST = 12
_COST_A_HIT, _LEAST_HITS = 55, 20  # what each hit that is asked for may cost; a search pays for 20
_MARGIN = (
    5.0  # logits: a window whose estimate is further below the last hit is not worth grounding
)
_TRACKS_KEPT = 256  # windows, of 130 kB at most
log = logging.getLogger(__name__)


class Question(Protocol):
    def estimates(self, stage: FirstStage) -> Floats:
        """[rows]: roughly the logit of the score."""

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        """Best first."""


@dataclass(frozen=True, slots=True)
class FoundTube:
    video: CatalogueVideo
    tube: Tube
    rank: int  # among those found in its video
    unfinished: tuple[int, ...]  # the windows, not yet grounded, that it may go on into


@dataclass(slots=True)
class Inquiry:
    """A question with the work done for it, so that asking for more hits goes on from there."""

    question: Question
    limits: TubeLimits
    one_a_moment: bool  # of hits that share most of their time, only the best is given
    pins: Mapping[str, Pins] = field(default_factory=dict)  # by content hash
    estimates: Floats = field(default_factory=lambda: np.zeros(0, np.float32))
    grounded: dict[int, list[Tube]] = field(default_factory=dict)  # by window


@dataclass(frozen=True, slots=True)
class Findings:
    tubes: list[FoundTube]  # best first
    is_complete: bool  # false if likely windows were left for want of time


class _Candidate(NamedTuple):
    tube: Tube
    unfinished: tuple[int, ...]  # as in `FoundTube`
    is_pinned: bool = False  # a verdict says that it is right


class WarmIndex:
    def __init__(self, index: RegionIndex, catalogue: Catalogue, stride: int | None) -> None:
        """`stride` is the one detection rate that the model works at, if it has one."""
        self.videos: dict[str, CatalogueVideo] = {}  # by id
        self._index, self._catalogue, self._stride = index, catalogue, stride
        self._stage, self._seen = FirstStage(), set[str]()
        self._copies: dict[str, list[CatalogueVideo]] = {}  # by summary
        self._is_listed = np.zeros(0, bool)  # for each window
        self._is_behind = False
        self._tracks: dict[int, Tracks] = {}  # of the windows that were grounded last

    def refresh(self) -> None:
        """Take in what jobs have added."""
        self._is_behind |= self._catalogue.refresh()
        if not self._is_behind:
            return
        self._stage.add(self._catalogue.tracks.read(self._seen))
        self._is_behind = False  # only now, so that a damaged file is an error at every search
        self.videos, self._copies = {}, defaultdict(list)
        for video in (listed := list(self._catalogue.distinct_videos())):
            if video.summary in self._stage.windows_of and self._stride in (
                None,
                video.sampling.stride,
            ):
                self.videos[video.id] = video
                self._copies[video.summary].append(video)
        self._is_listed = np.array([w.summary in self._copies for w in self._stage.windows])
        if left_out := len(listed) - len(self.videos):
            log.warning(
                "%d videos are not searched until `grounding index` is run on them with this model",
                left_out,
            )

    def search(self, inquiry: Inquiry, limit: int, filters: Filters) -> Findings:
        if not self.videos:
            return Findings([], is_complete=True)
        stage, threshold = self._stage, inquiry.limits.threshold
        if len(inquiry.estimates) != len(stage):
            inquiry.estimates = inquiry.question.estimates(stage)
        estimates = stage.best_of_windows(np.where(self._rows(filters), inquiry.estimates, -np.inf))
        opened: dict[str, set[int]] = defaultdict(set)  # the windows in use, by summary
        # Right hits are there from the start, whatever the first stage thinks of their windows.
        found = {
            summary: list(self._joined(inquiry, summary, set(), filters))
            for summary, copies in (self._copies.items() if inquiry.pins else ())
            if copies[0].content_hash in inquiry.pins
        }
        least, is_complete = threshold, True

        def worth_grounding() -> Iterator[int]:
            nonlocal is_complete
            budget = _COST_A_HIT * max(limit, _LEAST_HITS)
            for count, window in enumerate(_best_first(estimates, budget // _WINDOW_COST + 1)):
                lead = estimates[window] - _logit(least)
                # Long windows soon use the budget up, but each hit must be allowed a window.
                if lead < -_MARGIN or (budget <= 0 and (lead < 0 or count >= limit)):
                    is_complete = bool(lead < 0)
                    return
                budget -= _WINDOW_COST + stage.windows[window].frames
                yield window

        def best_so_far() -> list[FoundTube]:
            nonlocal least
            tubes = (item for items in found.values() for item in items)
            best = nsmallest(limit, tubes, lambda x: (-x.tube.score, x.video.id, x.rank))
            least = best[-1].tube.score if len(best) == limit else threshold
            return best

        def open_windows(windows: Iterable[int]) -> list[FoundTube]:
            best = best_so_far()
            for window in windows:
                if window not in inquiry.grounded:
                    inquiry.grounded[window] = self._ground(inquiry, window)
                opened[summary := stage.windows[window].summary].add(window)
                found[summary] = list(self._joined(inquiry, summary, opened[summary], filters))
                best = best_so_far()
            return best

        best = open_windows(worth_grounding())
        while unfinished := {window for item in best for window in item.unfinished}:
            best = open_windows(sorted(unfinished))
        self._tracks = dict(list(self._tracks.items())[-_TRACKS_KEPT:])
        release_free_memory()  # or else each search's scratch arrays add to the next one's
        return Findings(best, is_complete)

    def regions(self, video: CatalogueVideo, start_s: float, end_s: float) -> Regions:
        """Those of the chunks that reach into that time."""
        entry = replace(self._index, sampling=video.sampling).find(video.entry_hash)
        if entry is None or entry.lacks_views:
            raise FileNotFoundError("its entry is missing or damaged")
        if not (chunks := list(entry.chunks(start_s, end_s))):
            raise FileNotFoundError("nothing was recorded then")
        return Regions.join(chunks)

    def _rows(self, filters: Filters) -> NDArray[np.bool_]:
        """Which rows may hold a hit that passes."""
        stage = self._stage
        rows = stage.to_rows(self._is_listed)
        if replace(filters, zone=None) != NO_FILTERS:
            ranges_s = np.tile([np.inf, -np.inf], (len(stage.windows), 1))
            for video in filter(filters.takes, self.videos.values()):
                if range_s := filters.range_s(video):
                    windows = stage.windows_of[video.summary]
                    start_s, end_s = ranges_s[windows.start]
                    ranges_s[windows.start : windows.stop] = (
                        min(start_s, range_s[0]),
                        max(end_s, range_s[1]),
                    )
            spans_s = stage.columns["span_s"]
            rows &= spans_s[:, 1] > stage.to_rows(ranges_s[:, 0])
            rows &= spans_s[:, 0] < stage.to_rows(ranges_s[:, 1])
        if zone := filters.zone:
            extents = stage.columns["extent"]
            rows &= ((extents[:, 2:] >= zone[:2]) & (extents[:, :2] <= zone[2:])).all(-1)
        return rows

    def _joined(
        self, inquiry: Inquiry, summary: str, opened: set[int], filters: Filters
    ) -> Iterator[FoundTube]:
        """A video's found tubes, joined as a job would over each run of these windows."""
        places, own = self._stage.windows, self._stage.windows_of[summary]
        pins = inquiry.pins.get(self._copies[summary][0].content_hash, Pins())
        tubes = [_Candidate(hit.tube, (), is_pinned=True) for hit in pins.right]
        for _, pairs in groupby(enumerate(sorted(opened)), lambda pair: pair[1] - pair[0]):
            run, joiner = [window for _, window in pairs], Joiner(inquiry.limits)
            for window in run:
                next_s = places[window + 1].start_s if window + 1 in own else math.inf
                joiner.add(inquiry.grounded[window], next_s)
            before, after = run[0] - 1, run[-1] + 1
            for tube in joiner.finish():
                earlier = [before] * (before in own and tube.start_s < places[before].end_s)
                later = [after] * (after in own and tube.end_s > places[after].start_s)
                tubes += [_Candidate(part, (*earlier, *later)) for part in pins.rest_of(tube)]
        tubes.sort(key=lambda item: (-item.tube.score, item.tube.start_s))
        for video in filter(filters.takes, self._copies[summary]):
            given: list[Tube] = []
            for rank, (tube, unfinished, is_pinned) in enumerate(tubes[: inquiry.limits.top_k], 1):
                is_found = tube.score >= inquiry.limits.threshold
                may_repeat = is_pinned or not inquiry.one_a_moment
                is_repeat = not may_repeat and any(_during(tube, old) for old in given)
                if is_found and not is_repeat and filters.takes_tube(video, tube):
                    given.append(tube)
                    yield FoundTube(video, tube, rank, unfinished)

    def _ground(self, inquiry: Inquiry, window: int) -> list[Tube]:
        place = self._stage.windows[window]
        video = self._copies[place.summary][0]
        try:
            regions = self.regions(video, place.start_s, place.end_s)
        except (DamagedEntryError, FileNotFoundError) as error:
            log.warning(
                "part of %s is not searched (%s). `grounding index --retry-failed` mends that",
                video.id,
                error,
            )
            return []
        first = int(np.searchsorted(regions.covers_s[:, 0], place.start_s))
        is_only = len(self._stage.windows_of[place.summary]) == 1
        regions = regions[first : first + place.frames]
        graph = link(regions, self._tracks.pop(window, None))
        self._tracks[window] = graph.tracks
        wrong = inquiry.pins.get(video.content_hash, Pins()).wrong
        return inquiry.question.tubes(Window(regions, WHOLE_VIDEO, math.inf, is_only), graph, wrong)


def _during(tube: Tube, other: Tube) -> bool:
    shared_s = min(tube.end_s, other.end_s) - max(tube.start_s, other.start_s)
    return shared_s > min(tube.end_s - tube.start_s, other.end_s - other.start_s) / 2


def _best_first(estimates: Floats, count: int) -> list[int]:
    best = np.argpartition(-estimates, min(count, len(estimates) - 1))[:count]
    best = best[estimates[best] > -np.inf]
    return list(best[np.lexsort((best, -estimates[best]))].tolist())


def _logit(score: float) -> float:
    score = min(max(score, 1e-12), 1 - 1e-12)
    return math.log(score / (1 - score))
