"""SigLIP 2's logits for a text, on every frame and region of a window."""

from typing import NamedTuple

import numpy as np

from grounding.detectors.siglip.identity import LOGIT_BIAS, LOGIT_SCALE
from grounding.evidence.encoding import Vector
from grounding.geometry import Floats
from grounding.graph.linking import Graph

_UNVIEWED_PENALTY = 3.0  # logits: a track that lived between two views has its frame's, less this


class ViewLogits(NamedTuple):
    frame: Floats  # [N, K], the same for a frame's regions
    region: Floats  # [N, K]

    @property
    def mean(self) -> Floats:
        """The frame shows the setting and the region the thing, and a sentence speaks of both."""
        return (self.frame + self.region) / 2


def view_logits(graph: Graph, text: Vector | None) -> ViewLogits | None:
    views = graph.views
    if views is None or text is None:
        return None
    frame = LOGIT_SCALE * views.at_frames(views.frames @ text) + LOGIT_BIAS
    region = LOGIT_SCALE * views.at_regions(views.regions @ text) + LOGIT_BIAS
    region = np.where(views.at_regions.is_viewed, region, frame - _UNVIEWED_PENALTY)
    return ViewLogits(np.broadcast_to(frame, region.shape), region)
