"""Candidate clips (eq. 11), and runs of frames. Frame t covers [t, t + 1)."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, span_iou

CLIP_WIDTHS = (2, 4, 8, 16, 32, 64, 112, 196)  # in detected frames


def anchors(frames: int, widths: Sequence[int]) -> NDArray[np.float32]:
    """[N, P, 2]: at each frame, a clip of each width."""
    middle = np.arange(frames, dtype=np.float32)[:, None] + 0.5
    half = np.array(widths, np.float32) / 2
    return np.stack([middle - half, middle + half], -1)


def relative_fit(clips: Floats, span: Floats) -> Floats:
    """Each clip's IoU with the span over the best clip's, so that no length of span is favoured."""
    ious = span_iou(clips, span)
    return np.asarray(ious / max(ious.max(), 1e-6))


def distinct_spans(
    clips: Floats, logits: Floats, frames: int, *, count: int
) -> Iterator[tuple[int, int, float]]:
    """The best (start, end, logit) in whole frames, each unlike those before it."""
    ends = np.rint(np.sort(clips.reshape(-1, 2), axis=1))
    ends[:, 0] = np.clip(ends[:, 0], 0, frames - 1)
    ends[:, 1] = np.clip(ends[:, 1], ends[:, 0] + 1, frames)
    left = logits.ravel().astype(np.float64)
    for _ in range(count):
        best = int(left.argmax())
        if left[best] == -np.inf:
            return
        yield int(ends[best, 0]), int(ends[best, 1]), float(left[best])
        left[span_iou(ends, ends[best]) > 0.6] = -np.inf


def best_run(gains: Floats) -> tuple[int, int]:
    """The non-empty half-open run with the highest sum."""
    sums = np.concatenate([[0], np.cumsum(gains, dtype=np.float64)])
    end = int((sums[1:] - np.minimum.accumulate(sums[:-1])).argmax()) + 1
    return int(sums[:end].argmin()), end


def gainful_runs(gains: Floats) -> list[tuple[int, int]]:
    """The best run, then the best on either side of it, and so on while any has a positive sum."""
    runs, stretches = [], [(0, len(gains))]
    while stretches:
        low, high = stretches.pop()
        if high > low and gains[low:high].max() > 0:
            start, end = (low + index for index in best_run(gains[low:high]))
            runs.append((start, end))
            stretches += [(low, start), (end, high)]
    return runs
