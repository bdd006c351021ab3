"""From one window's scores to its tubes: a span from the clips, then boxes by Viterbi."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, interpolate, iou, pairwise_iou, share_inside, sigmoid
from grounding.regions import Regions
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.tracks import LONGEST_GAP_S
from grounding.stgrn.tubes.paths import Indices, best_path, greedy_path
from grounding.stgrn.tubes.spans import distinct_spans, gainful_runs
from grounding.stgrn.tubes.values import Scores, Tube

_SPANS = 8
_SAME_TRACK_LINK = 2.0  # added to the IoU of two regions on one track, so that a path stays on it
_CARRY_ON_IOU = 0.3  # with where the object should be, for another track to carry on from its own
_SAME_IOU, _PART_SHARE = 0.5, 0.9  # a region that overlaps a tube so much is of the same object
_PEAK_PERCENTILE = 90
_TAKEN = -10.0  # the score of a region that an earlier tube has
_INSIDE, _OUTSIDE = 0.4, 0.6  # of a track's peak score: what a frame needs to stay in or to join
_WEAK = 0.3  # of a path's peak score: below this, the object is hidden or gone


@dataclass(frozen=True, slots=True)
class Pick:
    frames: Indices  # those of the span in which the object is seen
    regions: Indices
    start: int
    end: int


class Selector:
    """Reads tubes from the scores of any number of sentences against one window.

    With `follow_tracks` off, the first tube is the paper's: the best clip and eq. 17-18 within it.
    With it on, a path is also drawn to stay on one track, is cut back to where its object is
    seen, and is bridged over frames in which the detector missed it.
    """

    def __init__(
        self,
        graph: Graph,
        *,
        range_s: tuple[float, float] = (0.0, np.inf),
        follow_tracks: bool = True,
    ) -> None:
        self._regions, self._ids = graph.regions, graph.tracks.ids
        self._range_s, self._follow_tracks = range_s, follow_tracks
        self._recordings = np.cumsum(graph.regions.after_gap)  # [N]: no tube leaves its own
        boxes = graph.regions.boxes_xyxy
        self._links = pairwise_iou(boxes[:-1], boxes[1:])
        if follow_tracks:
            self._links += _SAME_TRACK_LINK * (self._ids[:-1, :, None] == self._ids[1:, None, :])

    def tubes(self, scores: Scores, *, most: int, least_score: float = 0.0) -> list[Tube]:
        """Separate occurrences, best first. After the first, only those of `least_score` count."""
        tubes: list[Tube] = []
        for pick in islice(self.picks(scores, count=max(most, _SPANS)), most):
            presence = scores.probabilities(pick.frames, pick.regions)
            # Ranks are sorted by score later, so a tube must score less than the one before it.
            own = scores.tube_score(pick.frames, pick.regions)
            score = min([own, *(0.999 * tube.score for tube in tubes[-1:])])
            if tubes and score < least_score:
                break
            tube = _tube(self._regions, pick, score, presence, self._range_s)
            tubes.append(replace(tube, parts=scores.part_scores(pick.frames, pick.regions)))
        return tubes

    def picks(self, scores: Scores, *, count: int = _SPANS) -> Iterator[Pick]:
        """The regions of each occurrence, best first. There is always one."""
        frames = len(self._regions)
        spans = list(distinct_spans(scores.clips, scores.clip_logits, frames, count=count))
        values = sigmoid(scores.region_logits.astype(np.float64)) + 1e-30
        free = np.ones(values.shape, bool)
        worth = sigmoid(np.array([logit for _, _, logit in spans]))
        if not self._follow_tracks:
            worth /= [values[start:end].max(1).mean() for start, end, _ in spans]
        while True:
            # A span is ranked by the objects in it that no tube has yet, so it can be chosen again
            # for a second object.
            left = values * free
            best_left = left.max(1)
            now = worth * [best_left[start:end].mean() for start, end, _ in spans]
            if not free.all() and now.max() <= 0:
                return
            start, end, _ = spans[int(now.argmax())]
            pick = self._pick(left, start, end, scores.greedy)
            if self._follow_tracks:
                pick = self._pick(left, *self._retime(left, pick), scores.greedy)
            yield pick
            self._take(free, pick)

    def pick_within(self, scores: Scores, start: int, end: int) -> Pick:
        """The best object of these frames."""
        values = sigmoid(scores.region_logits.astype(np.float64)) + 1e-30
        return self._pick(values, start, end, scores.greedy)

    def _pick(self, values: Floats, start: int, end: int, greedy: bool) -> Pick:
        inside = values[start:end]
        if self._follow_tracks:
            inside = np.where(inside > 0, inside / inside.max(), _TAKEN)
        path = greedy_path(inside) if greedy else best_path(inside, self._links[start : end - 1])
        frames = np.arange(start, end)
        if not self._follow_tracks:
            recordings = self._recordings[frames] - self._recordings[start]
            kept = recordings == np.bincount(recordings, inside[frames - start, path]).argmax()
            return Pick(frames[kept], path[kept], int(frames[kept][0]), int(frames[kept][-1]) + 1)
        along, ids = inside[frames - start, path], self._ids[frames, path]
        track = np.bincount(ids, np.maximum(along, 0)).argmax()
        own, boxes = (ids == track) & (along > 0), self._regions.boxes_xyxy
        # Another track may carry on where the object's own has broken, if it is in the same place
        # and was never seen somewhere else at the same time.
        life, slots = np.nonzero(self._ids == track)
        apart = iou(boxes[life], boxes[life, slots, None]) < _CARRY_ON_IOU
        expected = interpolate(frames, life, boxes[life, slots])
        seen = own | (
            (along > _WEAK * np.median(along[own]))
            & (iou(boxes[frames, path], expected) > _CARRY_ON_IOU)
            & ~np.isin(ids, self._ids[life][apart])
        )
        # Where the path strays to a look-alike for a while, the track still has the object.
        on_track = (self._ids[frames] == track) & (inside > 0)
        strayed = ~seen & on_track.any(1) & (frames > frames[seen][0]) & (frames < frames[seen][-1])
        path, kept = np.where(strayed, on_track.argmax(1), path), np.flatnonzero(seen | strayed)
        # A tube bridges no more than a track would: neither a cut nor a long absence.
        shots = np.cumsum(self._regions.cuts[frames])[kept]
        lost = (np.diff(self._regions.times_s[frames[kept]]) > LONGEST_GAP_S) & (np.diff(kept) > 1)
        runs = np.cumsum(np.append(False, lost | (np.diff(shots) > 0)))
        kept = kept[runs == np.bincount(runs, (along * own)[kept]).argmax()]
        return Pick(frames[kept], path[kept], start + int(kept[0]), start + int(kept[-1]) + 1)

    def _retime(self, values: Floats, pick: Pick) -> tuple[int, int]:
        """The run of high scores along the picked object's track, leaning to the clip's ends."""
        track = np.bincount(self._ids[pick.frames, pick.regions]).argmax()
        on_track = (self._ids == track) & (values > 0)
        on_track[pick.frames] = False
        on_track[pick.frames, pick.regions] = True
        frames, regions = np.nonzero(on_track)
        life = np.arange(frames[0], frames[-1] + 1)
        along = np.interp(life, frames, values[frames, regions])
        inside = (life >= pick.start) & (life < pick.end)
        gains = along / np.percentile(along[inside], _PEAK_PERCENTILE) - np.where(
            inside, _INSIDE, _OUTSIDE
        )
        low, high = max(gainful_runs(gains), key=lambda run: (gains * inside)[slice(*run)].sum())
        kept = frames[(frames >= life[low]) & (frames <= life[high - 1])]
        return (int(kept[0]), int(kept[-1]) + 1) if len(kept) else (pick.start, pick.end)

    def _take(self, free: NDArray[np.bool_], pick: Pick) -> None:
        """Rule out the picked object, its other boxes and parts, and a frame on either side."""
        frames = np.arange(max(pick.start - 1, 0), min(pick.end + 1, len(free)))
        frames = frames[self._recordings[frames] == self._recordings[pick.start]]
        boxes = self._regions.boxes_xyxy
        taken = interpolate(frames, pick.frames, boxes[pick.frames, pick.regions])[:, None]
        same = (iou(boxes[frames], taken) > _SAME_IOU) | (
            share_inside(boxes[frames], taken) > _PART_SHARE
        )
        free[frames] &= ~same
        free[pick.frames, pick.regions] = False


def track_tube(graph: Graph, track: int, scores: Floats, range_s: tuple[float, float]) -> Tube:
    """A whole track as it is, with the mean of its regions' [N, K] scores."""
    frames, regions = np.nonzero(graph.tracks.ids == track)
    presence = scores[frames, regions].astype(np.float64)
    pick = Pick(frames, regions, int(frames[0]), int(frames[-1]) + 1)
    return _tube(graph.regions, pick, float(presence.mean()), presence, range_s)


def _tube(
    regions: Regions, pick: Pick, score: float, presence: Floats, range_s: tuple[float, float]
) -> Tube:
    times_s = regions.sampled_times_s[pick.start : pick.end]
    inside = (times_s >= range_s[0]) & (times_s < range_s[1])
    seen_s = regions.times_s[pick.frames]
    boxes = regions.boxes_xyxy[pick.frames, pick.regions]
    return Tube(
        score=score,
        start_s=max(float(regions.covers_s[pick.start, 0]), range_s[0]),
        end_s=min(float(regions.covers_s[pick.end - 1, 1]), range_s[1]),
        times_s=times_s[inside],
        frames=regions.sampled_frames[pick.start : pick.end][inside],
        boxes_xyxy=interpolate(times_s[inside], seen_s, boxes).astype(np.float32),
        box_scores=np.interp(times_s[inside], seen_s, presence).astype(np.float32),
    )
