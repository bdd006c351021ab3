"""Counts and positions, which both need to know which regions are separate things of one kind."""

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import (
    Floats,
    area,
    at_least,
    centre,
    pairwise_iou,
    share_inside,
    sigmoid,
    size,
)
from grounding.language.values import Count, Position
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.graph.linking import Graph

_SAME_KIND_WITHIN = 2.0  # logits: a region this close to its frame's best is one of the kind too
_BELIEF_SHARPNESS = 5.0
_SAME_IOU = 0.5  # two boxes that overlap so much are of one thing
# Where one box lies this far within another, the one that trails by this is a part or a group.
_PART_SHARE, _PART_BEHIND = 0.8, 0.5
_COUNT_SLACK, _COUNT_SHARPNESS = 0.6, 5.0  # a count may be off by this much at even odds
_TOO_MANY_FLOOR = 0.35  # the probability that is left when there are more than were asked for
_TOO_FEW_FLOOR = 0.1
_RANK_PENALTY = 3.0  # logits, for each place that a thing is from the one that was asked for
_WRONG_SIDE = 0.6  # of the picture: a lone thing beyond this is not "on the left"
_MIDDLE_OFFSET = 0.4  # so that "in the middle" is within 0.2 of it


def count_probability(graph: Graph, identity: Floats, count: Count) -> Floats:
    """[N, 1]: the frame has that many."""
    seen = _instances(graph, identity).sum(1, keepdims=True)
    enough = sigmoid(_COUNT_SHARPNESS * (seen - count.least + _COUNT_SLACK))
    probability = at_least(_TOO_FEW_FLOOR, enough) if count.least > 1 else np.ones_like(seen)
    if count.exact:
        not_more = sigmoid(_COUNT_SHARPNESS * (count.least - seen + _COUNT_SLACK))
        probability = probability * (at_least(_TOO_MANY_FLOOR, not_more))
    return probability


def position_penalty(graph: Graph, identity: Floats, position: Position) -> Floats:
    """[N, K] logits, at most 0: how far each track is from that place among its kind."""
    boxes, belief = graph.regions.boxes_xyxy, _instances(graph, identity)
    x, y, height = centre(boxes)[..., 0], centre(boxes)[..., 1], size(boxes)[..., 1]
    keys = {
        **{"left": x, "middle": x, "right": -x, "top": y, "bottom": -y},
        **{
            "largest": -area(boxes),
            "smallest": area(boxes),
            "tallest": -height,
            "shortest": height,
        },
    }
    key, others = keys[position.order], belief[:, None] * ~_is_same(boxes)  # [N, K, K]
    ahead, rivals = (others * (key[:, None] < key[:, :, None])).sum(-1), others.sum(-1)
    off = np.abs(ahead - (rivals / 2 if position.order == "middle" else position.rank - 1))
    # A faint region beyond all the clear ones must not win by its place alone.
    doubt = 1 - _belief(identity)
    return -_RANK_PENALTY * track_mean(graph, np.minimum(off, 2) + doubt)


def side_probability(graph: Graph, identity: Floats, position: Position) -> Floats:
    """[N, K]: it is on that side of the picture, or has others of its kind to be compared with."""
    boxes = graph.regions.boxes_xyxy
    x, y = centre(boxes)[..., 0], centre(boxes)[..., 1]
    from_side = {
        "left": x,
        "right": 1 - x,
        "top": y,
        "bottom": 1 - y,
        "middle": np.abs(x - 0.5) + _MIDDLE_OFFSET,
    }
    rivals = (_instances(graph, identity)[:, None] * ~_is_same(boxes)).sum(-1)
    return 1 - (from_side[position.order] > _WRONG_SIDE) * np.maximum(1 - rivals, 0)


def _instances(graph: Graph, identity: Floats) -> Floats:
    """[N, K], 0 to 1: the region is one of the kind, and no better region is of the same thing."""
    boxes, behind = graph.regions.boxes_xyxy, identity[:, None] - identity[:, :, None]
    is_inside = share_inside(boxes[:, :, None], boxes[:, None]) > _PART_SHARE
    is_nested = (is_inside | is_inside.transpose(0, 2, 1)) & (behind > _PART_BEHIND)
    is_repeat = is_nested | (_is_same(boxes) & (behind > 0))
    return _belief(identity) * ~is_repeat.any(-1)


def _belief(identity: Floats) -> Floats:
    return sigmoid(
        _BELIEF_SHARPNESS * (identity - identity.max(1, keepdims=True) + _SAME_KIND_WITHIN)
    )


def _is_same(boxes: Floats) -> NDArray[np.bool_]:
    return pairwise_iou(boxes, boxes) > _SAME_IOU
