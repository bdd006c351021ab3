"""A picture's regions and those of its tiles, merged into K."""

import numpy as np

from grounding.engines.base import Arrays
from grounding.geometry import pairwise_iou, size
from grounding.video.tiles import tile_boxes

REGION_OUTPUTS = ("boxes_xyxy", "embeddings", "shift", "scale", "kinds", "colours")
_LARGEST_SIDE = 0.15  # of the picture; a larger thing is seen well enough without tiles
_EDGE = 0.01  # of a tile: a box this near to an edge that cuts the picture may be cut too
_DUPLICATE_IOU = 0.5
_RULED_OUT = 100.0  # logits


def merge_tiles(whole: Arrays, tiled: Arrays) -> Arrays:
    """The detector's outputs for M pictures, and for their M * tiles tiles."""
    pictures, count = whole["shift"].shape
    tiles = tile_boxes(len(tiled["shift"]) // pictures)
    boxes = tiled["boxes_xyxy"].reshape(pictures, len(tiles), count, 4)
    corners, inner = tiles[:, None], ((tiles > 0) & (tiles < 1))[:, None]
    is_cut = (inner & (np.abs(boxes - (0, 0, 1, 1)) < _EDGE)).any(-1)
    boxes = np.tile(corners[..., :2], 2) + boxes * np.tile(size(corners), 2)
    unusable = (is_cut | (size(boxes).max(-1) > _LARGEST_SIDE)).reshape(pictures, -1)
    tiled = tiled | {"boxes_xyxy": boxes.astype(np.float32)}
    both = {
        name: np.concatenate(
            [whole[name], tiled[name].reshape(pictures, -1, *whole[name].shape[2:])], 1
        )
        for name in REGION_OUTPUTS
    }
    scores = both["kinds"].max(-1)
    scores[:, count:] -= 2 * _RULED_OUT * unusable
    alike = pairwise_iou(both["boxes_xyxy"], both["boxes_xyxy"]) > _DUPLICATE_IOU
    alike[:, :count, :count] = False  # the detector has already chosen among these
    is_duplicate = (alike & (scores[:, None] > scores[:, :, None])).any(-1)
    chosen = np.argsort(_RULED_OUT * is_duplicate - scores, 1, kind="stable")[:, :count]
    return whole | {
        name: both[name][np.arange(pictures)[:, None], chosen] for name in REGION_OUTPUTS
    }
