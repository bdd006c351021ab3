"""The regions that a label is about: an example to learn from, and a right hit's tube."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from grounding.geometry import Floats, iou
from grounding.index.store import IndexEntry
from grounding.labels.reading import Label
from grounding.query.learning.fitting import Example
from grounding.regions import Regions
from grounding.stgrn.evidence.adapter import mean_features
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.judged import ROUNDING_S, Extent
from grounding.stgrn.tubes.paths import Indices
from grounding.stgrn.tubes.selection import Pick, Selector
from grounding.stgrn.tubes.values import Scores, Tube
from grounding.video.values import VideoFacts

_BLOCK_S = 40.0  # a video is looked at in blocks, which verdicts share. One fits in a window
_MOST_BLOCKS = 6  # of one verdict, evenly spread
_NEAR_IOU = 0.1  # with a verdict's box, below which no region is taken to be its object
_RULED_OUT = -30.0  # the logit of a region that a verdict is not about


@dataclass(frozen=True, slots=True)
class LabelledRegions:
    """The hit that a label is about, in one window."""

    example: Example
    keys: Floats  # [keys, 5]: time_s and a box from 0 to 1


class ScoredWindow(NamedTuple):
    graph: Graph
    selector: Selector
    scores: Scores


class ScoredVideo:
    """One video, as the model sees one sentence in it with no corrections."""

    def __init__(self, entry: IndexEntry, sentence: EncodedSentence, grounder: Grounder) -> None:
        self._entry, self._sentence, self._grounder = entry, sentence, grounder
        self.facts = entry.facts
        self._regions = lru_cache(_MOST_BLOCKS)(self._read)
        self._scored = lru_cache(_MOST_BLOCKS)(self._score)

    def labelled(
        self, extent: Extent, avoided: Sequence[Extent], *, is_right: bool
    ) -> list[LabelledRegions]:
        """In each of some blocks, spread over the label's time."""
        blocks = self._blocks(extent)
        spread = np.linspace(0, len(blocks) - 1, min(len(blocks), _MOST_BLOCKS)).round()
        windows = filter(None, (self._scored(blocks[int(n)]) for n in spread))
        found = (labelled_regions(w, extent, is_right=is_right, avoided=avoided) for w in windows)
        return list(filter(None, found))

    def tube(self, extent: Extent) -> Tube | None:
        """A box on each sampled frame, or on the nearest if the span lies between two."""
        if not (parts := list(filter(None, map(self._regions, self._blocks(extent))))):
            return None
        times_s = np.concatenate([part.sampled_times_s.ravel() for part in parts])
        frames = np.concatenate([part.sampled_frames.ravel() for part in parts])
        frames, first = np.unique(frames[~np.isnan(times_s)], return_index=True)
        times_s = times_s[~np.isnan(times_s)][first]
        if not (inside := extent.during(times_s)).any():
            inside[np.abs(times_s - extent.start_s).argmin()] = True
        boxes = extent.boxes_at(times_s[inside]).astype(np.float32)
        sure = np.ones(len(boxes), np.float32)
        per_frame = times_s[inside], frames[inside], boxes, sure
        return Tube(1.0, extent.start_s, extent.end_s, *per_frame, is_confirmed=True)

    def _blocks(self, extent: Extent) -> range:
        return range(int(extent.start_s // _BLOCK_S), int(np.ceil(extent.end_s / _BLOCK_S)))

    def _read(self, block: int) -> Regions | None:
        start_s, end_s = block * _BLOCK_S, (block + 1) * _BLOCK_S
        if not (chunks := list(self._entry.chunks(start_s, end_s))):
            return None
        regions = Regions.join(chunks)
        inside = (regions.covers_s[:, 1] > start_s) & (regions.covers_s[:, 0] < end_s)
        return regions[np.flatnonzero(inside)] or None

    def _score(self, block: int) -> ScoredWindow | None:
        if (regions := self._regions(block)) is None:
            return None
        graph = link(regions)
        selector = Selector(graph, follow_tracks=self._grounder.follows_tracks)
        return ScoredWindow(graph, selector, self._grounder.score(graph, [self._sentence])[0])


def extent_of(label: Label, facts: VideoFacts) -> Extent:
    start_s, end_s = label.span_s or label.range_s
    keys = label.boxes / np.array([1, *(facts.width, facts.height) * 2])
    keys[:, 1:] = keys[:, 1:].clip(0, 1)
    return Extent(max(start_s, 0.0), min(end_s, facts.duration_s), keys)


def labelled_regions(
    window: ScoredWindow, extent: Extent, *, is_right: bool, avoided: Sequence[Extent] = ()
) -> LabelledRegions | None:
    """With no boxes, the label is about the model's best object that is not `avoided`."""
    graph, selector, scores = window
    regions = graph.regions
    if not len(frames := _frames_of(regions, extent)):
        return None
    if len(extent.keys):
        boxes = extent.boxes_at(regions.times_s[frames])
        overlaps = iou(regions.boxes_xyxy[frames], boxes[:, None])
        # In the frames where the detector missed the object, some other region is nearest.
        seen = overlaps.max(1) >= max(overlaps.max() / 2, _NEAR_IOU)
        if not seen.any():
            return None
        frames, slots = frames[seen], overlaps.argmax(1)[seen]
    else:
        pick = _best_pick(regions, selector, scores, frames, avoided)
        frames, slots = pick.frames, pick.regions
    score = np.clip(scores.probabilities(*scores.clearest(frames, slots)).mean(), 1e-9, 1 - 1e-9)
    return LabelledRegions(
        Example(is_right, float(np.log(score / (1 - score))), mean_features(graph, frames, slots)),
        np.column_stack([regions.times_s[frames], regions.boxes_xyxy[frames, slots]]),
    )


def _frames_of(regions: Regions, extent: Extent) -> Indices:
    """The detected frames in that time, or else those that stand for some of it."""
    starts_s, ends_s = regions.covers_s.T
    touched = (ends_s > extent.start_s + ROUNDING_S) & (starts_s < extent.end_s - ROUNDING_S)
    inside = extent.during(regions.times_s)
    return np.flatnonzero(inside if inside.any() else touched)


def _best_pick(
    regions: Regions,
    selector: Selector,
    scores: Scores,
    frames: Indices,
    avoided: Sequence[Extent],
) -> Pick:
    logits = scores.region_logits
    for extent in avoided:
        logits = np.where(extent.holds(regions.times_s, regions.boxes_xyxy), _RULED_OUT, logits)
    scores = replace(scores, region_logits=logits)
    if len(frames) == len(regions):
        return next(selector.picks(scores))
    return selector.pick_within(scores, int(frames[0]), int(frames[-1]) + 1)
