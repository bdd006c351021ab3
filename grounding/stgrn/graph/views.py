"""Views tied to a window's tracks, so that every region of every frame has one to go by."""

from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats, pairwise_iou
from grounding.regions import Regions, Views
from grounding.stgrn.graph.tracks import Tracks


@dataclass(frozen=True, slots=True)
class Interpolation:
    """For each of some places, the nearest views before and after it along its track or shot."""

    before: NDArray[np.int64]
    after: NDArray[np.int64]
    weight: Floats  # of the one after
    is_viewed: NDArray[np.bool_]  # false where the track or shot has no view at all

    def __call__(self, values: Floats) -> Floats:
        before, after = (values.take(side, -1) for side in (self.before, self.after))
        return before * (1 - self.weight) + after * self.weight

    def at(self, frames: NDArray[np.int64], places: NDArray[np.int64]) -> "Interpolation":
        return Interpolation(*(getattr(self, f.name)[frames, places] for f in fields(self)))


@dataclass(frozen=True, slots=True)
class LinkedViews:
    frames: NDArray[np.float32]  # [V, D], unit length
    regions: NDArray[np.float32]  # [V * K, D], unit length
    at_frames: Interpolation  # [N, 1]
    at_regions: Interpolation  # [N, K]

    def frame_products(self, weights: Floats) -> Floats:
        """[N, 1]: of each frame's view with the weights."""
        return self.at_frames(self.frames @ weights)

    def region_products(self, weights: Floats) -> Floats:
        """[N, K]: the same of each region's view. A track with no view takes its frame's."""
        own = self.at_regions(self.regions @ weights)
        return np.where(self.at_regions.is_viewed, own, self.frame_products(weights))

    def means(self, frames: NDArray[np.int64], regions: NDArray[np.int64]) -> tuple[Floats, Floats]:
        """[D] each: the mean view of those frames, and of those regions in them."""
        whole = self.at_frames.at(frames, np.zeros_like(frames))(self.frames.T)
        at = self.at_regions.at(frames, regions)
        return whole.mean(1), np.where(at.is_viewed, at(self.regions.T), whole).mean(1)


def link_views(regions: Regions, views: Views, tracks: Tracks) -> LinkedViews:
    """A view just outside the window is tied to the nearest frame within it, by its boxes."""
    frames = np.arange(len(regions))[:, None]
    nearest = np.abs(regions.times_s - views.times_s[:, None]).argmin(1)[:, None]  # [V, 1]
    slots = pairwise_iou(views.boxes_xyxy, regions.boxes_xyxy[nearest[:, 0]]).argmax(-1)
    shots = np.cumsum(regions.cuts, dtype=np.int64)[:, None]
    return LinkedViews(
        _unit(views.frames),
        _unit(views.regions.reshape(-1, views.regions.shape[-1])),
        _interpolation(shots, frames, shots[nearest, 0], nearest, len(regions)),
        _interpolation(tracks.ids, frames, tracks.ids[nearest, slots], nearest, len(regions)),
    )


def _interpolation(
    groups: NDArray[np.int64],
    frames: NDArray[np.int64],
    viewed_groups: NDArray[np.int64],
    viewed_frames: NDArray[np.int64],
    length: int,
) -> Interpolation:
    """Places and views are put on one line, group after group, and each place finds its two."""
    places, viewed = groups * length + frames, (viewed_groups * length + viewed_frames).ravel()
    order = np.argsort(viewed, kind="stable")
    viewed = viewed[order]
    after = np.minimum(np.searchsorted(viewed, places), len(viewed) - 1)
    before = np.maximum(np.searchsorted(viewed, places, "right") - 1, 0)
    has_before, has_after = (viewed[side] // length == groups for side in (before, after))
    before, after = np.where(has_before, before, after), np.where(has_after, after, before)
    weight = np.clip(
        (places - viewed[before]) / np.maximum(viewed[after] - viewed[before], 1), 0, 1
    )
    return Interpolation(
        order[before], order[after], weight.astype(np.float32), has_before | has_after
    )


def _unit(vectors: NDArray[np.int8]) -> NDArray[np.float32]:
    wide = vectors.astype(np.float32)
    return np.asarray(wide / np.linalg.norm(wide, axis=-1, keepdims=True))
