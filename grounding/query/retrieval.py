"""The windows of an index, held ready so that a search can retrieve the likeliest of them."""

import logging
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.index.catalogue import Catalogue, CatalogueVideo, entry_of
from grounding.index.entries import DamagedEntryError
from grounding.index.store import RegionIndex
from grounding.query.filters import NO_FILTERS, Filters
from grounding.query.first_stage import FirstStage
from grounding.regions import Regions
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.tracks import Tracks
from grounding.stgrn.graph.windows import WHOLE_VIDEO, Window

_TRACKS_KEPT = 256  # windows, of 130 kB at most
log = logging.getLogger(__name__)


class Retriever:
    """A window is known by its number in the first stage, and a content by its `summary`."""

    def __init__(self, index: RegionIndex, catalogue: Catalogue, stride: int | None) -> None:
        """`stride` is the one detection rate that the model works at, if it has one."""
        self.videos: dict[str, CatalogueVideo] = {}  # by id
        self.copies: dict[str, list[CatalogueVideo]] = {}  # by summary
        self.stage = FirstStage()
        self._index, self._catalogue, self._stride = index, catalogue, stride
        self._seen: set[str] = set()
        self._is_listed = np.zeros(0, bool)  # for each window
        self._is_behind = False
        self._tracks: dict[int, Tracks] = {}  # of the windows that were read last

    def refresh(self) -> None:
        """Take in what jobs have added."""
        self._is_behind |= self._catalogue.refresh()
        if not self._is_behind:
            return
        self.stage.add(self._catalogue.tracks.read(self._seen))
        self._is_behind = False  # only now, so that a damaged file is an error at every search
        self.videos, self.copies = {}, defaultdict(list)
        for video in (listed := list(self._catalogue.distinct_videos())):
            suits_model = self._stride in (None, video.sampling.stride)
            if suits_model and video.summary in self.stage.windows_of:
                self.videos[video.id] = video
                self.copies[video.summary].append(video)
        self._is_listed = np.array([w.summary in self.copies for w in self.stage.windows])
        if left_out := len(listed) - len(self.videos):
            log.warning(
                "%d videos are not searched until `grounding index` is run on them with this model",
                left_out,
            )

    def likeliest(self, estimates: Floats, filters: Filters, count: int) -> dict[int, float]:
        """The best windows that pass, in order, each with the best estimate among its rows."""
        best = self.stage.best_of_windows(np.where(self._passing(filters), estimates, -np.inf))
        chosen = np.argpartition(-best, min(count, len(best) - 1))[:count]
        chosen = chosen[best[chosen] > -np.inf]
        return {int(n): float(best[n]) for n in chosen[np.lexsort((chosen, -best[chosen]))]}

    def window(self, number: int) -> tuple[Window, Graph] | None:
        """As a job would cut and link it. None, with a warning, if the index has lost it."""
        place = self.stage.windows[number]
        video = self.copies[place.summary][0]
        try:
            regions = self.regions(video, place.start_s, place.end_s)
        except (DamagedEntryError, FileNotFoundError) as error:
            log.warning(
                "part of %s is not searched (%s). `grounding index --retry-failed` mends that",
                video.id,
                error,
            )
            return None
        first = int(np.searchsorted(regions.covers_s[:, 0], place.start_s))
        regions = regions[first : first + place.frames]
        graph = link(regions, self._tracks.pop(number, None))
        self._tracks[number] = graph.tracks
        if len(self._tracks) > _TRACKS_KEPT:
            del self._tracks[next(iter(self._tracks))]
        is_only = len(self.stage.windows_of[place.summary]) == 1
        return Window(regions, WHOLE_VIDEO, self.next_start_s(number), is_only), graph

    def next_start_s(self, number: int) -> float:
        """Of the window after this one in its video; infinite after the last."""
        places = self.stage.windows
        has_next = number + 1 in self.stage.windows_of[places[number].summary]
        return places[number + 1].start_s if has_next else math.inf

    def regions(self, video: CatalogueVideo, start_s: float, end_s: float) -> Regions:
        """Those of the chunks that reach into that time."""
        if not (chunks := list(entry_of(self._index, video).chunks(start_s, end_s))):
            raise FileNotFoundError("nothing was recorded then")
        return Regions.join(chunks)

    def _passing(self, filters: Filters) -> NDArray[np.bool_]:
        """Which rows may hold a hit that passes."""
        stage = self.stage
        rows = stage.to_rows(self._is_listed)
        if replace(filters, zone=None) != NO_FILTERS:
            ranges_s = np.tile([np.inf, -np.inf], (len(stage.windows), 1))
            for video in filter(filters.takes, self.videos.values()):
                if range_s := filters.range_s(video):
                    windows = stage.windows_of[video.summary]
                    start_s, end_s = ranges_s[windows.start]
                    both = min(start_s, range_s[0]), max(end_s, range_s[1])
                    ranges_s[windows.start : windows.stop] = both
            spans_s = stage.columns["span_s"]
            rows &= spans_s[:, 1] > stage.to_rows(ranges_s[:, 0])
            rows &= spans_s[:, 0] < stage.to_rows(ranges_s[:, 1])
        if zone := filters.zone:
            extents = stage.columns["extent"]
            rows &= ((extents[:, 2:] >= zone[:2]) & (extents[:, :2] <= zone[2:])).all(-1)
        return rows
