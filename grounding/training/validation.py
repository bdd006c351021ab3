"""A scorer's accuracy on scenes, through the same selection that jobs use."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from grounding.engines.pytorch import Torch
from grounding.geometry import iou, span_iou
from grounding.regions import Regions
from grounding.stgrn.grounder import Grounder, StgrnEngines
from grounding.stgrn.network.graphs import RelationLabeller
from grounding.stgrn.network.model import STGRN
from grounding.stgrn.tubes.selection import Selector
from grounding.stgrn.tubes.values import Tube
from grounding.training.examples import Scene, TrueTube


def as_grounder(model: STGRN) -> Grounder:
    device = next(model.parameters()).device.type
    labeller = Torch(RelationLabeller(model.relations), device=device)
    return Grounder(StgrnEngines(model.config, labeller, Torch(model, device=device)))


def measure(grounder: Grounder, scenes: Iterable[Scene]) -> NDArray[np.float64]:
    """[true sentences, 2]: each one's tIoU and vIoU."""
    rows = []
    for scene in scenes:
        graph = scene.graph
        selector = Selector(graph, follow_tracks=grounder.follows_tracks)
        true = [(e.encoded, e.answer) for e in scene.examples if e.answer]
        scores = grounder.score(graph, [encoded for encoded, _ in true])
        for (_, answer), predicted in zip(true, scores, strict=True):
            rows.append(overlaps(selector.tubes(predicted, most=1)[0], answer, scene.regions))
    return np.array(rows).reshape(-1, 2)


def overlaps(tube: Tube, answer: TrueTube, regions: Regions) -> tuple[float, float]:
    """(tIoU, vIoU), on the detected frames. The vIoU is NaN if the answer has no boxes."""
    span_s = np.interp([answer.start, answer.end], np.arange(len(regions) + 1), regions.edges_s)
    t_iou = float(span_iou(np.array([tube.start_s, tube.end_s]), span_s))
    if not answer.has_boxes:
        return t_iou, np.nan
    covers_s = regions.covers_s
    shared = (covers_s[:, 1] > span_s[0]) & (covers_s[:, 0] < span_s[1])
    shared &= (regions.times_s >= tube.start_s) & (regions.times_s < tube.end_s)
    if not shared.any():
        return t_iou, 0.0
    boxes = tube.boxes_xyxy[np.searchsorted(tube.times_s, regions.times_s[shared])]
    return t_iou, t_iou * float(iou(boxes, answer.boxes_xyxy[shared]).mean())
