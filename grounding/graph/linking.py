"""A window of regions made into a graph. This needs no sentence, so it is done once for all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, share_inside, sigmoid
from grounding.graph.edges import temporal_edges
from grounding.graph.tracks import Tracks, track_regions
from grounding.regions.values import Regions


@dataclass(frozen=True, slots=True)
class Graph:
    regions: Regions
    embeddings: NDArray[np.float32]  # [N, K, D], widened once
    edges: NDArray[np.int64]  # [N, K, 2M + 1]
    tracks: Tracks
    part: Floats  # [N, K], 0 to 1: it lies within a higher-scoring region of the same kind


def link(regions: Regions) -> Graph:
    embeddings = regions.embeddings.astype(np.float32)
    return Graph(
        regions, embeddings, temporal_edges(regions), track_regions(regions), _parts(regions)
    )


def _parts(regions: Regions) -> Floats:
    inner, outer = regions.boxes_xyxy[:, :, None], regions.boxes_xyxy[:, None]
    kind, strength = regions.kinds.argmax(-1), regions.objectness
    within = (share_inside(inner, outer) > 0.8) & (area(outer) > area(inner))
    alike = kind[:, :, None] == kind[:, None]
    surer = sigmoid(3 * (strength[:, None] - strength[:, :, None]) - 1)
    return np.asarray((within * alike * surer).max(-1), np.float32)
