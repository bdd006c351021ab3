"""The windows of an index, held ready so that a search can retrieve the likeliest of them."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.index.catalogue import Catalogue, CatalogueVideo, entry_of
from grounding.index.entries import DamagedEntryError
from grounding.index.mending import remade_tracks
from grounding.index.scans import scans_of
from grounding.index.store import RegionIndex
from grounding.io.storage import FileInfo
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
        self._seen: set[FileInfo] = set()
        self._is_listed = np.zeros(0, bool)  # for each window
        self._listed: object = None  # the catalogue's videos, when they were last taken in
        self._tracks: dict[int, Tracks] = {}  # of the windows that were read last
        self.gaps: list[str] = []  # what the index holds and cannot search, in words

    def refresh(self) -> None:
        """Take in what jobs have added, and mend what the catalogue has lost."""
        catalogue = self._catalogue
        catalogue.refresh()
        if (listed := catalogue.videos) is self._listed:
            return
        by_id = catalogue.places_by_id()
        suited = [p for p in by_id.values() if self._stride in (None, p[0].sampling.stride)]
        self.stage.add(catalogue.scans.read(self._seen))
        self.stage.add(scans_of(self._remade([places[0] for places in suited])))
        self.videos, self.copies = {}, defaultdict(list)
        for video, *others in (p for p in suited if p[0].summary in self.stage.windows_of):
            self.videos[video.id] = video
            self.copies[video.summary] += [video] + [
                replace(v, sampling=video.sampling, entry_hash=video.entry_hash) for v in others
            ]
        self._is_listed = np.zeros(len(self.stage.windows), bool)
        for windows in map(self.stage.windows_of.__getitem__, self.copies):
            self._is_listed[windows.start : windows.stop] = True
        damaged = [places[0].id for places in suited if places[0].id not in self.videos]
        self.gaps = list(self._gaps(len(by_id) - len(suited), damaged))
        self._listed = listed

    def places(self) -> Iterator[CatalogueVideo]:
        """Each video at each of its paths."""
        return (video for copies in self.copies.values() for video in copies)

    def _gaps(self, unsuited: int, damaged: list[str]) -> Iterator[str]:
        if unsuited:
            yield (
                f"{unsuited:,} videos are not searched until `grounding index` is run on them with "
                "this model"
            )
        if damaged:
            yield (
                f"{len(damaged):,} videos, such as {damaged[0]}, are not searched: their part of "
                "the index is damaged. Run `grounding index` on them"
            )
        catalogue, advice = self._catalogue, "Run the jobs that filled the index again"
        if (lost := catalogue.unrecorded(self.stage.windows_of)) and (
            lost := lost & catalogue.summaries()  # the stage still has those of deleted files
        ):
            yield (
                f"{len(lost):,} videos are not searched: the catalogue has lost their records. "
                f"{advice}, with --prune if those videos are gone"
            )
        elif files := catalogue.damaged_records():
            yield f"{files[0]} is damaged, so some videos are not searched. {advice}"

    def _remade(self, videos: list[CatalogueVideo]) -> Iterator[pa.Table]:
        for table in remade_tracks(self._index, videos, self.stage.windows_of):
            with suppress(OSError):  # an index that is read-only is mended in memory alone
                self._catalogue.tracks.add(table)
            yield table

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
            for video in filter(filters.takes, self.places()):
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
