"""Which regions of a window show the same object, and how they move.

Temporal edges give every region a partner, even after its object has left. Tracks are one to one
and end when the object does, so evidence can be pooled along them and spans can end with them.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, centre, size
from grounding.regions.values import Regions

_LONGEST_GAP_S = 1.7
_MOST_COST = 2.6
_MEMORY = 0.6  # the weight of a track's past appearance against each new sighting's


@dataclass(frozen=True, slots=True)
class Tracks:
    ids: NDArray[np.int64]  # [N, K], from 0
    velocity: NDArray[np.float32]  # [N, K, 2] in picture heights a second, less the camera's
    before: NDArray[np.int64]  # [N, K]: the flat index of the sighting before, or its own
    after: NDArray[np.int64]  # [N, K]: likewise the one after

    @property
    def count(self) -> int:
        return int(self.ids.max()) + 1

    @property
    def sightings(self) -> NDArray[np.float32]:
        """[N, K]: the length of each region's track."""
        return np.bincount(self.ids.ravel())[self.ids].astype(np.float32)

    def change(self, values: Floats) -> Floats:
        """[N, K]: each value less that of the sighting before."""
        return values - values.ravel()[self.before]

    def total(self, values: Floats) -> NDArray[np.float64]:
        """[N, K] summed over each track."""
        return np.bincount(self.ids.ravel(), values.ravel(), self.count).astype(np.float64)

    def mean(self, values: Floats, weights: Floats) -> NDArray[np.float32]:
        """[N, K]: each region gets the weighted mean of its track."""
        means = self.total(values * weights) / (self.total(weights) + 1e-12)
        return means[self.ids].astype(np.float32)


def track_regions(regions: Regions) -> Tracks:
    from scipy.optimize import linear_sum_assignment  # slow to import, and only linking needs it

    frames, count = regions.shift.shape
    # A track's state is kept at its latest region, by flat index.
    boxes = regions.square_boxes.reshape(-1, 4)
    appearance = regions.embeddings.reshape(frames * count, -1).astype(np.float32)
    colours = np.sqrt(regions.colours.reshape(frames * count, -1).astype(np.float32))
    colours /= np.linalg.norm(colours, axis=1, keepdims=True) + 1e-6
    strength, times_s = regions.objectness.ravel().copy(), np.repeat(regions.times_s, count)
    places, sizes = centre(boxes), np.maximum(size(boxes), 1e-3)
    scales = np.sqrt(np.maximum(area(boxes), 1e-4))
    drift = np.zeros((frames * count, 2), np.float32)
    moves = np.zeros_like(drift)
    ids = np.arange(frames * count)
    before, after = ids.copy(), ids.copy()
    live = np.empty(0, np.int64)

    for frame in range(frames):
        new = np.arange(frame * count, (frame + 1) * count)
        step_s = regions.times_s[frame] - regions.times_s[max(frame - 1, 0)]
        live = live[regions.times_s[frame] - times_s[live] <= max(_LONGEST_GAP_S, step_s)]
        if regions.cuts[frame] or not len(live):
            live = new
            continue
        gaps_s = (regions.times_s[frame] - times_s[live]).astype(np.float32)[:, None]
        unlike = (
            5.0 * (1 - appearance[live] @ appearance[new].T)
            + 2.5 * (1 - colours[live] @ colours[new].T)
            + 0.6 * np.abs(np.log(sizes[live, None] / sizes[new])).sum(-1)
            + 0.15 * np.abs(strength[live, None] - strength[new])
            + 0.4 * (gaps_s - step_s)
        )
        offsets = places[new] - places[live, None]  # [live, K, 2]
        camera = _camera_shift(unlike, offsets, gaps_s[:, 0] <= step_s + 1e-6)
        places[live] += camera
        surprise = offsets - camera - (drift[live] * np.minimum(gaps_s, 1))[:, None]
        distance = np.linalg.norm(surprise, axis=-1) / (scales[live, None] + 0.1)
        costs = unlike + 0.9 * distance
        # A region that looks far more like the track than any other does may be further away.
        costs[unlike < np.sort(unlike, 1)[:, 1:2] - 0.4] *= 0.7
        rows, columns = linear_sum_assignment(np.minimum(costs, _MOST_COST))
        kept = costs[rows, columns] < _MOST_COST
        rows, columns = rows[kept], columns[kept]
        old, now = live[rows], new[columns]

        ids[now], before[now], after[old] = ids[old], old, now
        moves[now] = (places[now] - places[old]) / gaps_s[rows]
        started = ids[old] == old
        moves[old[started]] = moves[now[started]]
        drift[now] = np.where(started[:, None], 0.7 * moves[now], (drift[old] + moves[now]) / 2)
        for memory in (appearance, colours):
            blend = _MEMORY * memory[old] + (1 - _MEMORY) * memory[now]
            memory[now] = blend / (np.linalg.norm(blend, axis=1, keepdims=True) + 1e-6)
        strength[now] = _MEMORY * strength[old] + (1 - _MEMORY) * strength[now]
        live = np.concatenate([np.delete(live, rows), new])

    compact = np.unique(ids, return_inverse=True)[1]
    shape = (frames, count)
    return Tracks(
        compact.reshape(shape),
        moves.reshape(*shape, 2),
        before.reshape(shape),
        after.reshape(shape),
    )


def _camera_shift(unlike: Floats, offsets: Floats, recent: NDArray[np.bool_]) -> Floats:
    """The median move of the regions that are easy to match: most of them are background."""
    costs = unlike + 2 * np.linalg.norm(offsets, axis=-1)
    rows, columns = np.arange(len(costs)), costs.argmin(1)
    sure = recent & (costs.argmin(0)[columns] == rows) & (unlike[rows, columns] < _MOST_COST / 2)
    if sure.sum() < 3:
        return np.zeros(2, np.float32)
    return np.asarray(np.median(offsets[rows[sure], columns[sure]], axis=0))
