"""A window of regions made into a graph. This needs no sentence, so it is done once for all."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, share_inside, sigmoid
from grounding.regions import Regions
from grounding.stgrn.graph.edges import temporal_edges
from grounding.stgrn.graph.tracks import Tracks, track_regions
from grounding.stgrn.graph.views import LinkedViews, link_views

_PART_SHARE = 0.8  # of a box that must lie in another, to be a part of it
_PART_MARGIN, _PART_SHARPNESS = 1 / 3, 3.0  # the logits by which the other leads, and how strictly


@dataclass(frozen=True, slots=True)
class Graph:
    regions: Regions
    embeddings: NDArray[np.float32]  # [N, K, D], widened once
    edges: NDArray[np.int64]  # [N, K, 2M + 1]
    tracks: Tracks
    part: Floats  # [N, K], 0 to 1: it lies within a higher-scoring region of the same kind
    _views: LinkedViews | None

    @property
    def views(self) -> LinkedViews:
        """Imported regions have none, and so serve only a model that takes no evidence."""
        assert self._views is not None
        return self._views


def link(regions: Regions, tracks: Tracks | None = None) -> Graph:
    """`tracks` are those of an earlier graph of these regions, which took most of its time."""
    embeddings, tracks = regions.embeddings.astype(np.float32), tracks or track_regions(regions)
    views = link_views(regions, regions.views, tracks) if regions.views else None
    return Graph(regions, embeddings, temporal_edges(regions), tracks, _parts(regions), views)


def _parts(regions: Regions) -> Floats:
    inner, outer = regions.boxes_xyxy[:, :, None], regions.boxes_xyxy[:, None]
    kind, strength = regions.kinds.argmax(-1), regions.objectness
    within = (share_inside(inner, outer) > _PART_SHARE) & (area(outer) > area(inner))
    alike = kind[:, :, None] == kind[:, None]
    surer = sigmoid(_PART_SHARPNESS * (strength[:, None] - strength[:, :, None] - _PART_MARGIN))
    return np.asarray((within * alike * surer).max(-1), np.float32)
