"""An answer from the evidence alone, shaped as STGRN's outputs so that its heads can add to it.

Each likely track is cut to the runs of frames in which the object is in view and its constraints
hold. Such a run is an occurrence. Clips are scored by how well they fit one, and their offsets
lead exactly to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, at_least, sigmoid
from grounding.stgrn.evidence.matching import Evidence
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.spans import CLIP_WIDTHS, anchors, gainful_runs, relative_fit
from grounding.stgrn.tubes.values import Scores

# All were set by hand. First, what each constraint adds to a logit, for each log of its fit.
_RELATION_WEIGHT = 2.0
_MOTION_WEIGHT, _MOTION_FLOOR = 1.5, 0.3
_BREVITY_WEIGHT, _LONG_ENOUGH_S, _BRIEFEST_S = 0.5, 4.0, 0.2
_SALIENCE_WEIGHT, _USUAL_AREA = 0.15, 0.05  # people ask about what they can see well
_COLOUR_SLACK = 0.5  # logits; a colour fit below this counts against the score a second time
# Which tracks are looked at, and what makes a frame part of an occurrence.
_LIKELY_WITHIN, _MOST_TRACKS = 3.0, 48  # logits of the best track
_ACTIVE_SHARE, _PEAK_QUANTILE = 0.45, 0.95  # of a track's peak activity
_FADED_BY, _FADE_SHARPNESS, _CLEAR_QUANTILE = 2.0, 2.0, 0.75  # logits below its clear sightings
_MISSED_ACTIVITY = 0.4  # of a frame in which the detector missed the object
_STILL_ACTIVITY = 0.6  # of a frame in which it does not move as said
_SMOOTHING = (0.2, 0.6, 0.2)  # of a relation's fit, over neighbouring frames
# The outputs.
_OUTSIDE_PENALTY = 1.5  # logits, for a region that is in no occurrence
_CONFIDENCE_RANGE = (0.01, 0.81)  # of a clip, so that its logit stays finite


@dataclass(frozen=True, slots=True)
class _Occurrence:
    frames: NDArray[np.int64]
    regions: NDArray[np.int64]
    start: int
    end: int
    conditions: float  # what its relations, motion and length add to a logit
    logit: float


def score(graph: Graph, evidence: Evidence, widths: Sequence[int] = CLIP_WIDTHS) -> Scores:
    regions, tracks = graph.regions, graph.tracks
    salience = track_mean(graph, np.log(area(regions.boxes_xyxy) / _USUAL_AREA + 1e-3))
    likeness = evidence.identity + evidence.view + evidence.position + np.log(evidence.logic)
    likeness = likeness + _SALIENCE_WEIGHT * salience
    conditions = _conditions(evidence.holds, evidence.motion)
    region_logits = likeness + conditions

    peaks = np.full(tracks.count, -np.inf)
    np.maximum.at(peaks, tracks.ids.ravel(), region_logits.ravel())
    likely = np.argsort(-peaks)[:_MOST_TRACKS]
    occurrences = [
        occurrence
        for track in likely[peaks[likely] >= peaks.max() - _LIKELY_WITHIN]
        for occurrence in _occurrences(graph, int(track), likeness, evidence)
    ]

    best = max(occurrence.logit for occurrence in occurrences)
    region_logits = np.minimum(region_logits, best) - _OUTSIDE_PENALTY
    conditions = conditions - _OUTSIDE_PENALTY
    clips = anchors(len(regions), widths)
    confidence, targets = np.zeros(clips.shape[:2], np.float32), clips.copy()
    for occurrence in occurrences:
        region_logits[occurrence.frames, occurrence.regions] = occurrence.logit
        conditions[occurrence.frames, occurrence.regions] = occurrence.conditions
        span = np.array([occurrence.start, occurrence.end], np.float32)
        fit = relative_fit(clips, span) * np.exp((occurrence.logit - best) / 2)
        targets[fit > confidence] = span
        confidence = np.maximum(confidence, fit)
    confidence = np.interp(confidence, (0, 1), _CONFIDENCE_RANGE).astype(np.float32)
    wrong_colour = np.minimum(track_mean(graph, evidence.colour) + _COLOUR_SLACK, 0)
    presence = evidence.presence + conditions + wrong_colour + evidence.position
    return Scores(
        np.log(confidence / (1 - confidence)), targets, region_logits, presence, evidence.logic
    )


def _conditions(holds: Floats, motion: Floats) -> Floats:
    moves = at_least(_MOTION_FLOOR, motion)
    return _RELATION_WEIGHT * np.log(holds) + _MOTION_WEIGHT * np.log(moves)


def _occurrences(
    graph: Graph, track: int, likeness: Floats, evidence: Evidence
) -> Iterator[_Occurrence]:
    frames, regions = np.nonzero(graph.tracks.ids == track)
    life = np.arange(frames[0], frames[-1] + 1)
    strength = graph.regions.objectness[frames, regions]
    in_view = np.full(len(life), _MISSED_ACTIVITY)
    faded = _quantile(strength, _CLEAR_QUANTILE) - _FADED_BY
    in_view[frames - life[0]] = sigmoid(_FADE_SHARPNESS * (strength - faded))
    related, moving, acting, logical = (
        np.interp(life, frames, values[frames, regions])
        for values in (evidence.holds, evidence.motion, evidence.acting, evidence.logic)
    )
    related, logical = (
        np.convolve(np.concatenate([v[:1], v, v[-1:]]), _SMOOTHING, "valid")
        for v in (related, logical)
    )
    activity = in_view * related * acting * logical * (at_least(_STILL_ACTIVITY, moving))
    covers_s = graph.regions.covers_s
    for low, high in gainful_runs(activity / _quantile(activity, _PEAK_QUANTILE) - _ACTIVE_SHARE):
        inside = (frames >= life[low]) & (frames <= life[high - 1])
        if not inside.any():
            continue
        start, end = int(frames[inside][0]), int(frames[inside][-1]) + 1
        duration_s = np.clip(covers_s[end - 1, 1] - covers_s[start, 0], _BRIEFEST_S, _LONG_ENOUGH_S)
        conditions = float(
            _conditions(related[low:high].mean(), moving[low:high].mean())
            + _BREVITY_WEIGHT * np.log(duration_s / _LONG_ENOUGH_S)
        )
        logit = float(likeness[frames[inside], regions[inside]].mean()) + conditions
        yield _Occurrence(frames[inside], regions[inside], start, end, conditions, logit)


def _quantile(values: Floats, share: float) -> float:
    return float(np.sort(values)[int(len(values) * share)])
