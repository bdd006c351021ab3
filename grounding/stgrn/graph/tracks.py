"""Which regions of a window show the same object, and how they move.

Temporal edges give every region a partner, even after its object has left. Tracks are one to one
and end when the object does, so evidence can be pooled along them and spans can end with them.
A track also ends where a look-alike would continue it about as well: in a crowd, a guess joins two
people, and the boxes drawn between them show neither.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, area, centre, iou, size
from grounding.regions import Regions

LONGEST_GAP_S = 1.7  # a track that is unseen for longer has ended
_MEMORY = 0.6  # the weight of a track's past appearance against each new sighting's
_FIRST_DRIFT = 0.7  # of a track's first move, which is its least sure, expected to go on
_LEAST_SCALE = 0.1  # picture heights added to a box's size, so that a tiny one may still move
_CAMERA_WITNESSES = 3  # the easy matches that it takes to measure the camera's move
_RIVAL_IOU = 0.1  # boxes that overlap more may show one object, so neither is the other's rival
_IN_PLACE_IOU = 0.5  # with a track's last box, to need no lead; lower swaps people who pass by


@dataclass(frozen=True, slots=True)
class TrackCosts:
    """What it costs to continue a track with a region. Set by hand, on the evaluation videos."""

    appearance: float = 5.0  # for each unit of cosine distance; higher splits at changes of pose
    colour: float = 2.5  # likewise between colour histograms; higher splits at changes of light
    size: float = 0.6  # for each factor of e in width or height
    objectness: float = 0.15  # for each logit of difference
    gap: float = 0.4  # for each second that the track was unseen
    distance: float = 0.9  # for each box size away from where the track was expected
    raw_distance: float = 2.0  # for each picture height, while the camera's move is not yet known
    limit: float = 2.6  # beyond this a new track starts; higher swaps look-alikes
    # A region that looks more like the track than any other does, by this margin, pays this share.
    clear_margin: float = 0.4
    clear_share: float = 0.7
    # A link must cost less than its best rival, by a lead that grows with its distance. Higher
    # leads swap fewer people in a crowd and cut their tracks shorter: see `benchmarks.tracking`.
    lead: float = 1.0  # for each box size away from where the track was expected
    gap_lead: float = 6.0  # added to that for each second that the track was unseen
    lead_slack: float = 0.3  # taken off, so that a box near where it was expected needs no lead


_COSTS = TrackCosts()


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

    def best(self, values: Floats) -> Floats:
        """[N, K]: each region gets the highest value of its track."""
        peaks = np.full(self.count, -np.inf, values.dtype)
        np.maximum.at(peaks, self.ids.ravel(), values.ravel())
        return peaks[self.ids]

    def total(self, values: Floats) -> NDArray[np.float64]:
        """[N, K] summed over each track."""
        return np.bincount(self.ids.ravel(), values.ravel(), self.count).astype(np.float64)

    def mean(self, values: Floats, weights: Floats) -> NDArray[np.float32]:
        """[N, K]: each region gets the weighted mean of its track."""
        means = self.total(values * weights) / (self.total(weights) + 1e-12)
        return means[self.ids].astype(np.float32)


def track_regions(regions: Regions) -> Tracks:
    from scipy.optimize import linear_sum_assignment  # slow to import, and only linking needs it

    frames, count = regions.shape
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
        live = live[regions.times_s[frame] - times_s[live] <= max(LONGEST_GAP_S, step_s)]
        if regions.cuts[frame] or not len(live):
            live = new
            continue
        gaps_s = (regions.times_s[frame] - times_s[live]).astype(np.float32)[:, None]
        unlike = (
            _COSTS.appearance * (1 - appearance[live] @ appearance[new].T)
            + _COSTS.colour * (1 - colours[live] @ colours[new].T)
            + _COSTS.size * np.abs(np.log(sizes[live, None] / sizes[new])).sum(-1)
            + _COSTS.objectness * np.abs(strength[live, None] - strength[new])
            + _COSTS.gap * (gaps_s - step_s)
        )
        offsets = places[new] - places[live, None]  # [live, K, 2]
        camera = _camera_shift(unlike, offsets, gaps_s[:, 0] <= step_s + 1e-6)
        places[live] += camera
        surprise = offsets - camera - (drift[live] * np.minimum(gaps_s, 1))[:, None]
        distance = np.linalg.norm(surprise, axis=-1) / (scales[live, None] + _LEAST_SCALE)
        costs = unlike + _COSTS.distance * distance
        costs[unlike < np.sort(unlike, 1)[:, 1:2] - _COSTS.clear_margin] *= _COSTS.clear_share
        rows, columns = linear_sum_assignment(np.minimum(costs, _COSTS.limit))
        kept = costs[rows, columns] < _COSTS.limit
        rows, columns = rows[kept], columns[kept]
        rate = _COSTS.lead + _COSTS.gap_lead * (gaps_s[rows, 0] - step_s)
        leads = rate * distance[rows, columns] - _COSTS.lead_slack
        far = (leads > 0) & (iou(boxes[live[rows]], boxes[new[columns]]) < _IN_PLACE_IOU)
        bars = np.where(far, np.minimum(costs[rows, columns] + leads, _COSTS.limit), -np.inf)
        kept = ~_contested(costs, (rows, columns), bars, boxes[live], boxes[new])
        rows, columns = rows[kept], columns[kept]
        old, now = live[rows], new[columns]

        ids[now], before[now], after[old] = ids[old], old, now
        moves[now] = (places[now] - places[old]) / gaps_s[rows]
        started = ids[old] == old
        moves[old[started]] = moves[now[started]]
        drift[now] = np.where(
            started[:, None], _FIRST_DRIFT * moves[now], (drift[old] + moves[now]) / 2
        )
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


def _contested(
    costs: Floats,
    links: tuple[NDArray[np.int64], NDArray[np.int64]],
    bars: Floats,
    track_boxes: Floats,
    region_boxes: Floats,
) -> NDArray[np.bool_]:
    """Which links, as rows and columns of the [live, K] costs, have a rival below their bar.

    A rival has the same track or the same region, and another object at its other end.
    """
    rows, columns = links
    cheap = np.concatenate([costs[rows], costs.T[columns]], 1) < bars[:, None]  # [links, K + live]
    link, rival = np.nonzero(cheap)
    count, boxes = len(region_boxes), np.concatenate([region_boxes, track_boxes])
    own = np.where(rival < count, columns[link], count + rows[link])
    apart = (own != rival) & (iou(boxes[own], boxes[rival]) < _RIVAL_IOU)
    return np.bincount(link[apart], minlength=len(rows)) > 0


def _camera_shift(unlike: Floats, offsets: Floats, recent: NDArray[np.bool_]) -> Floats:
    """The median move of the regions that are easy to match: most of them are background."""
    costs = unlike + _COSTS.raw_distance * np.linalg.norm(offsets, axis=-1)
    rows, columns = np.arange(len(costs)), costs.argmin(1)
    sure = recent & (costs.argmin(0)[columns] == rows) & (unlike[rows, columns] < _COSTS.limit / 2)
    if sure.sum() < _CAMERA_WITNESSES:
        return np.zeros(2, np.float32)
    return np.asarray(np.median(offsets[rows[sure], columns[sure]], axis=0))
