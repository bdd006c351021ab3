"""An answer from the evidence alone, shaped as STGRN's outputs so that its heads can add to it.

Each likely track is cut to the runs of frames in which the object is in view and the relation
holds. Such a run is an occurrence. Clips are scored by how well they fit one, and their offsets
lead exactly to it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.evidence.encoding import EncodedSentence
from grounding.evidence.matching import Evidence, compute_evidence
from grounding.geometry import Floats, area, sigmoid
from grounding.graph.linking import Graph
from grounding.tubes.spans import CLIP_WIDTHS, anchors, gainful_runs, relative_fit
from grounding.tubes.values import Scores

_RELATION_WEIGHT, _MOTION_WEIGHT, _SALIENCE = 2.0, 1.5, 0.15
_BREVITY_WEIGHT, _LONG_ENOUGH_S = 0.5, 4.0
_RELATION_FLOOR = 0.1
_PARTNER_DOUBT_LOGIT = -3.0
_ACTIVE_SHARE = 0.45  # of a track's peak activity, for a frame to join an occurrence
_LIKELY_WITHIN = 3.0  # logits of the best track
_MOST_TRACKS = 48
# The calibration of `presence`, and so of a tube's score.
_THRESHOLD_LOGIT, _UNSEEN_PARTNER = -2.5, 0.7
_LEVEL, _UNSEEN_OF_NAMED = 0.25, 0.3


@dataclass(frozen=True, slots=True)
class _Occurrence:
    frames: NDArray[np.int64]
    regions: NDArray[np.int64]
    start: int
    end: int
    logit: float


class TrainingFree:
    follows_tracks = True

    def score(self, graph: Graph, sentences: Sequence[EncodedSentence]) -> list[Scores]:
        return [score(graph, compute_evidence(graph, encoded)) for encoded in sentences]


def score(graph: Graph, evidence: Evidence, widths: Sequence[int] = CLIP_WIDTHS) -> Scores:
    regions, tracks = graph.regions, graph.tracks
    holds = _relation_holds(evidence)
    weights = sigmoid(regions.objectness)
    # People ask about what they can see well.
    salience = _SALIENCE * tracks.mean(np.log(area(regions.boxes_xyxy) / 0.05 + 1e-3), weights)
    appearance = evidence.identity + salience
    region_logits = appearance + _conditions(holds, evidence.motion)

    peaks = np.full(tracks.count, -np.inf)
    np.maximum.at(peaks, tracks.ids.ravel(), region_logits.ravel())
    likely = np.argsort(-peaks)[:_MOST_TRACKS]
    occurrences = [
        occurrence
        for track in likely[peaks[likely] >= peaks.max() - _LIKELY_WITHIN]
        for occurrence in _occurrences(graph, int(track), appearance, holds, evidence.motion)
    ]

    best = max(occurrence.logit for occurrence in occurrences)
    region_logits = np.minimum(region_logits, best) - 1.5
    clips = anchors(len(regions), widths)
    confidence, targets = np.zeros(clips.shape[:2], np.float32), clips.copy()
    for occurrence in occurrences:
        region_logits[occurrence.frames, occurrence.regions] = occurrence.logit
        span = np.array([occurrence.start, occurrence.end], np.float32)
        fit = relative_fit(clips, span) * np.exp((occurrence.logit - best) / 2)
        targets[fit > confidence] = span
        confidence = np.maximum(confidence, fit)
    confidence = 0.01 + 0.8 * confidence
    presence = region_logits - salience - _THRESHOLD_LOGIT
    presence = presence + np.minimum(tracks.mean(evidence.target.colour, weights) + 0.5, 0)
    unseen = min((evidence.partner_seen or 0) + 1, 0)
    presence = presence + _UNSEEN_PARTNER * unseen
    # "A man playing a guitar" is about the guitar: there is nearly always some man.
    level = evidence.target.level + _LEVEL + _UNSEEN_OF_NAMED * unseen * evidence.target_is_named
    clip_logits = np.log(confidence / (1 - confidence))
    return Scores(clip_logits, targets, region_logits, presence, level)


def _relation_holds(evidence: Evidence) -> Floats:
    """0 to 1. The less surely the partner is seen, the less its place says."""
    if evidence.partner_seen is None:
        return np.ones_like(evidence.identity)
    trust = float(sigmoid(np.array(2 * (evidence.partner_seen - _PARTNER_DOUBT_LOGIT))))
    floor = 1 - (1 - _RELATION_FLOOR) * trust
    return floor + (1 - floor) * evidence.relation


def _conditions(holds: Floats, motion: Floats) -> Floats:
    return _RELATION_WEIGHT * np.log(holds) + _MOTION_WEIGHT * np.log(0.3 + 0.7 * motion)


def _occurrences(
    graph: Graph, track: int, appearance: Floats, holds: Floats, motion: Floats
) -> Iterator[_Occurrence]:
    frames, regions = np.nonzero(graph.tracks.ids == track)
    life = np.arange(frames[0], frames[-1] + 1)
    strength = graph.regions.objectness[frames, regions]
    in_view = np.full(len(life), 0.4)  # where the detector missed it
    in_view[frames - life[0]] = sigmoid(
        2 * (strength - np.sort(strength)[len(frames) * 3 // 4] + 2)
    )
    related, moving = (np.interp(life, frames, v[frames, regions]) for v in (holds, motion))
    padded = np.concatenate([related[:1], related, related[-1:]])
    related = np.convolve(padded, (0.2, 0.6, 0.2), "valid")
    activity = in_view * related * (0.6 + 0.4 * moving)
    covers_s = graph.regions.covers_s
    for low, high in gainful_runs(
        activity / np.sort(activity)[len(life) * 19 // 20] - _ACTIVE_SHARE
    ):
        inside = (frames >= life[low]) & (frames <= life[high - 1])
        if not inside.any():
            continue
        start, end = int(frames[inside][0]), int(frames[inside][-1]) + 1
        duration_s = covers_s[end - 1, 1] - covers_s[start, 0]
        logit = (
            appearance[frames[0], regions[0]]
            + _conditions(related[low:high].mean(), moving[low:high].mean())
            + _BREVITY_WEIGHT * np.log(np.clip(duration_s / _LONG_ENOUGH_S, 0.05, 1))
        )
        yield _Occurrence(frames[inside], regions[inside], start, end, float(logit))
