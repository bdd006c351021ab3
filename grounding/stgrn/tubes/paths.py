"""One region a frame through a span."""

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats

Indices = NDArray[np.int64]


def best_path(scores: Floats, links: Floats, *, smoothness: float = 0.2) -> Indices:
    """Pick one region a frame so that the tube's energy is highest (eq. 17-18), by Viterbi.

    `scores` is [N, K] and `links` [N - 1, K, K], the IoU of regions in successive frames. Eq. 18
    is undefined for one frame, where the best region is taken.
    """
    frames, count = scores.shape
    if frames == 1:
        return greedy_path(scores)
    steps = scores[:-1, :, None] + scores[1:, None, :] + smoothness * links
    energy = np.zeros(count)
    came_from = np.empty((frames - 1, count), np.int64)
    for frame, step in enumerate(steps):
        totals = energy[:, None] + step
        came_from[frame], energy = totals.argmax(0), totals.max(0)
    path = np.empty(frames, np.int64)
    path[-1] = energy.argmax()
    for frame in range(frames - 2, -1, -1):
        path[frame] = came_from[frame, path[frame + 1]]
    return path


def greedy_path(scores: Floats) -> Indices:
    return np.asarray(scores.argmax(1), np.int64)
