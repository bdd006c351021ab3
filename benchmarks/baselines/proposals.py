"""Candidate tubes, linked within a clip before any sentence is read."""

import numpy as np

from grounding.geometry import pairwise_iou, sigmoid
from grounding.regions import Regions
from grounding.stgrn.tubes.paths import Indices, best_path

SEGMENTS = 8  # a tube is described by this many stretches of equal length


def linked_tubes(clip: Regions) -> Indices:
    """[N, K]: the K tubes' regions. Viterbi takes the best path of those left, K times over."""
    boxes, looks = clip.boxes_xyxy, clip.embeddings.astype(np.float32)
    links = pairwise_iou(boxes[:-1], boxes[1:]) + looks[:-1] @ looks[1:].transpose(0, 2, 1)
    left, paths = sigmoid(clip.objectness) / 2, []
    for _ in range(left.shape[1]):
        paths.append(best_path(left, links, smoothness=1.0))
        left[np.arange(len(clip)), paths[-1]] = -np.inf
    return np.stack(paths, 1)


def segment_shares(frames: int) -> np.ndarray:
    """[N, S]: each frame's weight in each segment's mean."""
    edges, starts = np.linspace(0, frames, SEGMENTS + 1), np.arange(frames)[:, None]
    shared = np.minimum(starts + 1, edges[1:]) - np.maximum(starts, edges[:-1])
    return (shared.clip(0) * SEGMENTS / frames).astype(np.float32)
