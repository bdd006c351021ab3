"""The temporal subgraph: each region's best match in each of the 2M frames around it (eq. 2)."""

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import pairwise_iou
from grounding.regions import Regions

REACH = 5  # M
NO_EDGE = -1


def temporal_edges(
    regions: Regions, *, reach: int = REACH, balance: float = 0.8
) -> NDArray[np.int64]:
    """[N, K, 2M + 1]: slot M + d holds the linked region's index in frame t + d.

    Slot M is the self-loop. There is no edge past either end of the window, nor across a cut.
    """
    frames, count = regions.shape
    embeddings, boxes = regions.embeddings.astype(np.float32), regions.boxes_xyxy
    shots = np.cumsum(regions.cuts)
    edges = np.full((frames, count, 2 * reach + 1), NO_EDGE, np.int64)
    edges[:, :, reach] = np.arange(count)
    for step in range(1, min(reach, frames - 1) + 1):
        scores = embeddings[:-step] @ embeddings[step:].transpose(0, 2, 1)  # [N - step, K, K]
        scores += balance / step * pairwise_iou(boxes[:-step], boxes[step:])
        same_shot = (shots[:-step] == shots[step:])[:, None]
        edges[:-step, :, reach + step] = np.where(same_shot, scores.argmax(2), NO_EDGE)
        edges[step:, :, reach - step] = np.where(same_shot, scores.argmax(1), NO_EDGE)
    return edges
