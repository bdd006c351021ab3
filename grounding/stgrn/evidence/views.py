"""The view model's logits for texts, on every frame and region of a window."""

from typing import NamedTuple

import numpy as np

from grounding.geometry import Floats
from grounding.regions import LogitScale
from grounding.stgrn.graph.views import LinkedViews

_UNVIEWED_PENALTY = 3.0  # logits: a track that lived between two views has its frame's, less this


class ViewLogits(NamedTuple):
    frame: Floats  # [N, K], the same for a frame's regions
    region: Floats  # [N, K]

    @property
    def mean(self) -> Floats:
        """The frame shows the setting and the region the thing, and a sentence speaks of both."""
        return (self.frame + self.region) / 2


def view_logits(
    views: LinkedViews, scale: LogitScale, of_frames: Floats, of_regions: Floats
) -> list[ViewLogits]:
    """From the cosines of T texts with the views: [T, V] and [T, V * K]."""
    frames = scale.logits(views.at_frames(of_frames))
    regions = scale.logits(views.at_regions(of_regions))
    regions = np.where(views.at_regions.is_viewed, regions, frames - _UNVIEWED_PENALTY)
    return list(map(ViewLogits, np.broadcast_to(frames, regions.shape), regions))
