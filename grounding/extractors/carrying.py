"""The boxes of a frame that the detector skipped, carried there from the frames on either side."""

import numpy as np

from grounding.geometry import Floats, pairwise_iou, size
from grounding.video.values import Carried, Source

_PROBES = np.linspace(0.2, 0.8, 6)  # across and down a box: its edges show the background
_SAME_IOU = 0.5


def carried_boxes(boxes_xyxy: Floats, carried: Carried) -> Floats:
    """[K, 4], from each frame's [N, K, 4]. A thing that both sides saw is placed between them."""
    near, far = (_moved(boxes_xyxy[side.frame], side) for side in (carried.near, carried.far))
    ious = pairwise_iou(near, far)
    weight = len(carried.near.steps) / (len(carried.near.steps) + len(carried.far.steps))
    return near + weight * (ious.max(1, keepdims=True) > _SAME_IOU) * (far[ious.argmax(1)] - near)


def _moved(boxes: Floats, source: Source) -> Floats:
    for flow in source.steps:
        side = len(flow.moves)
        probes = boxes[:, :2, None] + size(boxes)[..., None] * _PROBES  # [K, 2, probes]
        x, y = np.clip(probes * side, 0, side - 1).astype(int).transpose(1, 0, 2)
        moves = flow.moves[y[:, :, None], x[:, None]].astype(np.float32)
        boxes = np.clip(boxes + np.tile(np.median(moves, (1, 2)), 2), 0, 1)
    return boxes
