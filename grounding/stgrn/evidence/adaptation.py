"""What verdicts on a sentence add to its evidence: a linear function of how a region looks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grounding.geometry import Floats
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.paths import Indices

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
        logits = graph.embeddings @ self.weights.thing
        if graph.views and len(self.weights.region):
            logits = logits + graph.views.region_products(self.weights.region)
        return np.asarray(logits, np.float32)

    def of_context(self, graph: Graph) -> Floats:
        """[N, K] logits, of its frame and its change, with the bias."""
        logits = self.weights.change * _change(graph) + self.bias
        if graph.views and len(self.weights.frame):
            logits = logits + graph.views.frame_products(self.weights.frame)
        return np.asarray(logits, np.float32)

    def logits(self, graph: Graph) -> Floats:
        """[N, K], to add to `presence`."""
        return self.of_looks(graph) + self.of_context(graph)


def traits_of(graph: Graph, frames: Indices, regions: Indices) -> Traits:
    """The means over these regions."""
    frame = region = np.zeros(0, np.float32)
    if graph.views:
        frame, region = graph.views.means(frames, regions)
    thing, change = graph.embeddings[frames, regions], _change(graph)[frames, regions, None]
    return Traits(frame, region, thing.mean(0), change.mean(0))


def _change(graph: Graph) -> Floats:
    """[N, K]: the cosine distance between successive sightings, over the two steps on each side."""
    tracks, embeddings = graph.tracks, graph.embeddings.reshape(graph.part.size, -1)
    before, after = tracks.before.ravel(), tracks.after.ravel()
    steps = after != np.arange(len(after))
    distances = np.clip(1 - np.einsum("rd,rd->r", embeddings, embeddings[after]), 0, MOST_CHANGE)
    near = np.stack([before[before], before, np.arange(len(after)), after])
    change = (distances * steps)[near].sum(0) / np.maximum(steps[near].sum(0), 1)
    return np.asarray(change.reshape(graph.part.shape))
