"""What labels add to the logit of a sentence's score: a linear function of how a region looks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from grounding.geometry import Floats
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.paths import Indices

# In cosine distance. The most restless people of the archive set reach it.
MOST_CHANGE = 0.15


class Features(NamedTuple):
    """Of a hit, as a mean over its regions."""

    frame: Floats  # the whole frame's view
    region: Floats  # the region's view
    thing: Floats  # the detector's embedding
    change: Floats  # [1]: how fast that changes along the track, which no still view shows


@dataclass(frozen=True, slots=True)
class Adapter:
    """The bias, and a weight for each of the `Features`. A score head uses only the views."""

    bias: float
    frame: Floats
    region: Floats
    thing: Floats | None = None
    change: float = 0.0

    def of_looks(self, graph: Graph) -> Floats:
        """[N, K] logits, of each region's own looks."""
        logits = graph.views.region_products(self.region)
        if self.thing is not None:
            logits = graph.embeddings @ self.thing + logits
        return np.asarray(logits, np.float32)

    def of_context(self, graph: Graph) -> Floats:
        """[N, K] or [N, 1] logits, of its frame and its change, with the bias."""
        logits = self.change * change_of(graph) + self.bias if self.change else self.bias
        return np.asarray(logits + graph.views.frame_products(self.frame), np.float32)

    def logits(self, graph: Graph) -> Floats:
        """[N, K], to add to `presence`."""
        return self.of_looks(graph) + self.of_context(graph)


def mean_features(graph: Graph, frames: Indices, regions: Indices) -> Features:
    """The means over these regions."""
    frame, region = graph.views.means(frames, regions)
    thing, change = graph.embeddings[frames, regions], change_of(graph)[frames, regions, None]
    return Features(frame, region, thing.mean(0), change.mean(0))


def change_of(graph: Graph) -> Floats:
    """[N, K]: the cosine distance between successive sightings, over the two steps on each side."""
    tracks, embeddings = graph.tracks, graph.embeddings.reshape(graph.part.size, -1)
    before, after = tracks.before.ravel(), tracks.after.ravel()
    steps = after != np.arange(len(after))
    distances = np.clip(1 - np.einsum("rd,rd->r", embeddings, embeddings[after]), 0, MOST_CHANGE)
    near = np.stack([before[before], before, np.arange(len(after)), after])
    change = (distances * steps)[near].sum(0) / np.maximum(steps[near].sum(0), 1)
    return np.asarray(change.reshape(graph.part.shape))
