"""What verdicts on a sentence add to its evidence: a linear function of how a region looks."""

from dataclasses import dataclass, fields
from typing import NamedTuple

import numpy as np

from grounding.geometry import Floats
from grounding.graph.linking import Graph
from grounding.graph.views import Interpolation
from grounding.tubes.paths import Indices

# In cosine distance. The most restless people of the archive set reach it.
MOST_CHANGE = 0.15


class Traits(NamedTuple):
    """Of a hit, or the weights for those. A bundle with no SigLIP 2 has empty views."""

    frame: Floats  # the whole frame's view
    region: Floats  # the region's view
    thing: Floats  # the detector's embedding
    change: Floats  # [1]: how fast that changes along the track, which no still view shows


@dataclass(frozen=True, slots=True)
class Adaptation:
    weights: Traits
    bias: float

    def of_looks(self, graph: Graph) -> Floats:
        """[N, K] logits, of each region's own looks."""
        weights = self.weights
        logits = graph.embeddings @ weights.thing
        if (views := graph.views) and len(weights.region):
            own = views.at_regions(views.regions @ weights.region)
            borrowed = views.at_frames(views.frames @ weights.region)
            logits = logits + np.where(views.at_regions.is_viewed, own, borrowed)
        return np.asarray(logits, np.float32)

    def logits(self, graph: Graph) -> Floats:
        """[N, K], to add to `presence`."""
        logits = self.of_looks(graph) + self.weights.change * _change(graph) + self.bias
        if (views := graph.views) and len(self.weights.frame):
            logits = logits + views.at_frames(views.frames @ self.weights.frame)
        return np.asarray(logits, np.float32)


def traits_of(graph: Graph, frames: Indices, regions: Indices) -> Traits:
    """The means over these regions."""
    frame = region = np.zeros((0, 1), np.float32)
    if views := graph.views:
        frame = _at(views.at_frames, frames, np.zeros_like(frames))(views.frames.T)
        own = _at(views.at_regions, frames, regions)
        region = np.where(own.is_viewed, own(views.regions.T), frame)
    thing, change = graph.embeddings[frames, regions].T, _change(graph)[None, frames, regions]
    return Traits(*(values.mean(1) for values in (frame, region, thing, change)))


def _at(all_: Interpolation, frames: Indices, regions: Indices) -> Interpolation:
    return Interpolation(*(getattr(all_, f.name)[frames, regions] for f in fields(all_)))


def _change(graph: Graph) -> Floats:
    """[N, K]: the cosine distance between successive sightings, over the two steps on each side."""
    tracks, embeddings = graph.tracks, graph.embeddings.reshape(graph.part.size, -1)
    before, after = tracks.before.ravel(), tracks.after.ravel()
    steps = after != np.arange(len(after))
    distances = np.clip(1 - np.einsum("rd,rd->r", embeddings, embeddings[after]), 0, MOST_CHANGE)
    near = np.stack([before[before], before, np.arange(len(after)), after])
    change = (distances * steps)[near].sum(0) / np.maximum(steps[near].sum(0), 1)
    return np.asarray(change.reshape(graph.part.shape))
