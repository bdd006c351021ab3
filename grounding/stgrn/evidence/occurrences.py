"""An answer from the evidence alone, shaped as STGRN's outputs so that its heads can add to it.

Each likely track is cut to the runs of frames in which its odds are at least 0.4 of its
peak. Such a run is an occurrence. Clips are scored by how well they fit one, and their offsets
lead exactly to it.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, logit
from grounding.stgrn.evidence.matching import Evidence
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.spans import CLIP_WIDTHS, anchors, gainful_runs, relative_fit
from grounding.stgrn.tubes.values import Scores

# Both were chosen on the training sets' spans. Higher values suit actions, and lower ones things.
_LEAST_ODDS = 0.4
_SURE = 1.0  # a higher peak counts as this logit, so that no frame that is likely is cut
_MOST_TRACKS = 24  # the likeliest; the others are cut only if one of them is picked
_CONFIDENCE_RANGE = (0.01, 0.81)  # of a clip, so that its logit stays finite
_OUTSIDE = np.log(1 / 4)  # for a region that is in no occurrence: too low for a tube to take it


class _Occurrence(NamedTuple):
    frames: NDArray[np.int64]
    regions: NDArray[np.int64]
    logit: float


def score(graph: Graph, evidence: Evidence, widths: Sequence[int] = CLIP_WIDTHS) -> Scores:
    tracks = graph.tracks
    region_logits = evidence.presence + np.log(evidence.logic) + evidence.taught
    timing = np.minimum(evidence.timing, _SURE) + np.log(evidence.logic)
    peaks = np.full(tracks.count, -np.inf)
    np.maximum.at(peaks, tracks.ids.ravel(), (region_logits + _repeats(tracks.sightings)).ravel())
    occurrences = [
        occurrence
        for track in np.argsort(-peaks)[:_MOST_TRACKS]
        for occurrence in _occurrences(tracks.ids == track, timing, region_logits)
    ]
    best = max(occurrence.logit for occurrence in occurrences)
    region_logits = np.minimum(region_logits, best) + _OUTSIDE
    clips = anchors(len(graph.regions), widths)
    confidence, targets = np.zeros(clips.shape[:2], np.float32), clips.copy()
    for frames, regions, merit in occurrences:
        region_logits[frames, regions] = merit
        span = np.array([frames[0], frames[-1] + 1], np.float32)
        fit = relative_fit(clips, span) * np.exp((merit - best) / 2)
        targets[fit > confidence] = span
        confidence = np.maximum(confidence, fit)
    clip_logits = logit(np.interp(confidence, (0, 1), _CONFIDENCE_RANGE)).astype(np.float32)
    presence = evidence.presence + evidence.added
    return Scores(
        clip_logits, targets, region_logits - best, presence, evidence.logic, parts=evidence.parts
    )


def _occurrences(
    on_track: NDArray[np.bool_], timing: Floats, logits: Floats
) -> Iterator[_Occurrence]:
    frames, regions = np.nonzero(on_track)
    along = timing[frames, regions]
    for low, high in gainful_runs(np.exp(along - along.max()) - _LEAST_ODDS):
        own = frames[low:high], regions[low:high]
        yield _Occurrence(*own, float(logits[own].mean() + _repeats(np.array(high - low))))


def _repeats(sightings: Floats) -> Floats:
    """In logits: the odds of a run grow with the root of its length, as noise averages out."""
    return np.log(sightings) / 2
