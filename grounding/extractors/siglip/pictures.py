"""Which frames of a chunk are viewed, and which crops of them: the view model's input."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from grounding.geometry import Floats, area, centre, share_inside, size
from grounding.regions import Regions
from grounding.video.tiles import tile_boxes
from grounding.video.values import FrameChunk, Sampling

_SMALL_AREA = 0.01  # of the picture: about two of a view's patches, which is too few to judge by
_CLEAR_LOGIT = -2.5  # the objectness below which a region is not worth a crop
_CROP_SIDES = 3.0  # a crop's side, in the longer sides of its region
_LEAST_CROP = 0.15  # of the picture's height


@dataclass(frozen=True, slots=True)
class ViewBatch:
    """M pictures, which give the V views of a chunk."""

    pictures: NDArray[np.uint8]  # [M, S, S, 3]
    picture_boxes: NDArray[np.float32]  # [M, K, 4]: the frame's regions, 0 to 1 of that picture
    frame_rows: NDArray[np.int64]  # [V]: the picture that is each view's whole frame
    region_rows: NDArray[np.int64]  # [V, K]: the picture that each region is best seen in
    times_s: NDArray[np.float64]  # [V]
    covers_s: NDArray[np.float64]  # [V, 2]


def view_batch(chunk: FrameChunk, regions: Regions, sampling: Sampling, side_px: int) -> ViewBatch:
    seen = np.setdiff1d(np.arange(len(regions)), [carried.frame for carried in chunk.carried])
    # A run that has no picture of its own joins the one before it.
    runs = [r for r in _runs(regions, sampling.view_every_s) if np.isin(r, seen).any()]
    frames = np.array(
        [min(np.intersect1d(r, seen), key=lambda n: abs(n - r[len(r) // 2])) for r in runs]
    )
    edges_s = regions.edges_s[[*(run[0] for run in runs), len(regions)]]
    pictures: list[NDArray[np.uint8]] = []
    boxes: list[Floats] = []
    # For each of the chunk's pictures, its row and each region's. A still one is embedded once.
    rows: dict[int, tuple[int, NDArray[np.int64]]] = {}
    for frame in frames:
        if (number := int(chunk.picture_of[frame])) in rows:
            continue
        own, whole = regions.boxes_xyxy[frame], len(pictures)
        rows[number] = whole, np.full(len(own), whole)
        pictures.append(_square(chunk, number, np.array([0.0, 0, 1, 1]), side_px))
        boxes.append(own)
        for crop, inside in _crops(regions, frame, sampling.crops):
            rows[number][1][inside] = len(pictures)
            pictures.append(_square(chunk, number, crop, side_px))
            boxes.append((own - np.tile(crop[:2], 2)) / np.tile(size(crop), 2))
    frame_rows, region_rows = zip(*(rows[n] for n in chunk.picture_of[frames]), strict=True)
    return ViewBatch(
        pictures=np.stack(pictures),
        picture_boxes=np.stack(boxes).astype(np.float32),
        frame_rows=np.array(frame_rows),
        region_rows=np.stack(region_rows),
        times_s=regions.times_s[frames],
        covers_s=np.stack([edges_s[:-1], edges_s[1:]], 1),
    )


def _runs(regions: Regions, every_s: float) -> Iterator[NDArray[np.int64]]:
    """Runs of frames that share a view. They last about `every_s`, and never cross a cut."""
    for shot in np.split(np.arange(len(regions)), np.flatnonzero(regions.cuts[1:]) + 1):
        duration_s = regions.covers_s[shot[-1], 1] - regions.covers_s[shot[0], 0]
        yield from np.array_split(shot, int(np.clip(round(duration_s / every_s), 1, len(shot))))


def _crops(regions: Regions, frame: int, most: int) -> Iterator[tuple[Floats, NDArray[np.bool_]]]:
    """Squares around the clearest small regions, each with the small regions that lie in it."""
    boxes, strength = regions.boxes_xyxy[frame], regions.objectness[frame]
    stretch, waiting = np.array([regions.aspects[frame], 1]), area(boxes) < _SMALL_AREA
    for _ in range(most):
        best = int(np.where(waiting, strength, -np.inf).argmax())
        if not waiting[best] or strength[best] < _CLEAR_LOGIT:
            return
        side = max(_CROP_SIDES * (size(boxes[best]) * stretch).max(), _LEAST_CROP)
        sides = np.minimum(side / stretch, 1)
        corner = np.clip(centre(boxes[best]) - sides / 2, 0, 1 - sides)
        crop = np.concatenate([corner, corner + sides])
        inside = waiting & (share_inside(boxes, crop) > 0.99)
        yield crop, inside
        waiting = waiting & ~inside


def _square(chunk: FrameChunk, number: int, part: Floats, side_px: int) -> NDArray[np.uint8]:
    """That part of a picture, from a tile if one holds all of it, since tiles are sharper."""
    pixels, (width, height) = chunk.pixels[number], chunk.size_px
    tiles = np.empty((0, 4)) if chunk.tiles is None else tile_boxes(chunk.tiles.shape[1])
    if chunk.tiles is not None and (holds := share_inside(part, tiles) > 0.999).any():
        tile = int(holds.argmax())
        pixels = chunk.tiles[number, tile]
        part = (part - np.tile(tiles[tile, :2], 2)) / np.tile(size(tiles[tile]), 2)
    x1, y1, x2, y2 = (np.clip(part, 0, 1) * [width, height, width, height]).tolist()
    picture = Image.fromarray(pixels[:height, :width])
    return np.asarray(picture.resize((side_px,) * 2, Image.Resampling.BILINEAR, (x1, y1, x2, y2)))
