"""Real clips cut, joined and pasted into each other, so that things come and go at known times.

It is the regions and views that are moved, not the pixels, so no model runs again. A pasted thing
keeps the detector's own misses and jitter, but hides nothing that it is put in front of.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from grounding.geometry import Floats, iou
from grounding.regions import Regions, Views, arrays_of, quantise
from grounding.training.unlabelled.values import Clip, Statement, Thing

_SAME_IOU = 0.5  # with a thing's box, for a region to be of that thing
_SCALES = (0.5, 1.0)  # of a pasted thing
_SHARE_OF_FRAME = 0.4  # what a pasted thing's view adds to that of the whole frame
_PER_REGION = ("embeddings", "logit_gain", "logit_bias", "kinds", "colours")


def cut(clip: Clip, start: int, end: int) -> Clip:
    """Frames `start` up to `end`."""
    things = (_moved(thing, -start, end - start) for thing in clip.things)
    return Clip(clip.regions[start:end], [thing for thing in things if thing.statements])


def join(clips: Sequence[Clip]) -> Clip:
    """One after another, with a shot cut between them."""
    parts: list[Regions] = []
    things, frames = [], sum(len(clip.regions) for clip in clips)
    for clip in clips:
        before = sum(map(len, parts))
        things += [_moved(thing, before, frames) for thing in clip.things]
        part = _starting_at(clip.regions, parts[-1].covers_s[-1, 1] if parts else 0.0)
        cuts = np.append(before > 0, part.cuts[1:])
        numbers = part.sampled_frames.shape[1]
        sampled = (before + np.arange(len(part)))[:, None] * numbers + np.arange(numbers)
        parts.append(replace(part, cuts=cuts, sampled_frames=sampled))
    return Clip(Regions.join(parts), things)


def paste(rng: Generator, host: Clip, donor: Clip, thing: Thing, at: int) -> Clip:
    """A thing of `donor` appears in `host`, from frame `at`. The faintest regions make way."""
    frames = np.arange(min(len(donor.regions), len(host.regions) - at))
    fits = iou(donor.regions.boxes_xyxy[frames], thing.boxes_xyxy[frames, None])
    lasts = np.zeros(len(frames), bool)
    for statement in thing.statements:
        lasts[statement.start : statement.end] = True
    seen = frames[lasts & (fits.max(1) > _SAME_IOU)]
    if not len(seen):
        return host
    source = seen, fits[seen].argmax(1)
    target = at + seen, host.regions.objectness[at + seen].argmin(1)

    # It keeps its course, and all of that stays within the picture.
    scale = rng.uniform(*_SCALES)
    boxes = scale * donor.regions.boxes_xyxy[source]
    low, high = boxes[:, :2].min(0), boxes[:, 2:].max(0)
    offset = np.tile(rng.uniform(size=2) * (1 - high + low) - low, 2)
    arrays = {name: getattr(host.regions, name).copy() for name in ("boxes_xyxy", *_PER_REGION)}
    arrays["boxes_xyxy"][target] = boxes + offset
    for name in _PER_REGION:
        arrays[name][target] = getattr(donor.regions, name)[source]
    regions = replace(host.regions, **arrays)
    if regions.views and donor.regions.views:
        vectors = _views_of(donor.regions.views, donor.regions, thing, seen)
        regions = replace(regions, views=_with_pasted(regions.views, regions, target, vectors))
    statements = [statement for statement in thing.statements if statement.is_portable]
    pasted = _moved(Thing(scale * thing.boxes_xyxy + offset, statements), at, len(regions))
    return Clip(regions, [*host.things, pasted])


def _moved(thing: Thing, by: int, frames: int) -> Thing:
    """Later by so many frames, in a clip of this length."""
    boxes = thing.boxes_xyxy.take(np.arange(frames) - by, axis=0, mode="clip")
    statements: list[Statement] = [
        replace(s, start=max(s.start + by, 0), end=min(s.end + by, frames))
        for s in thing.statements
    ]
    return Thing(boxes, [s for s in statements if s.end > s.start])


def _starting_at(regions: Regions, start_s: float) -> Regions:
    by_s, views = start_s - regions.covers_s[0, 0], regions.views
    if views:  # one that was taken just outside the clip must not fall in its neighbour
        times_s = np.clip(views.times_s, regions.times_s[0], regions.times_s[-1])
        covers_s = np.clip(views.covers_s, regions.covers_s[0, 0], regions.covers_s[-1, 1])
        views = replace(views, times_s=times_s + by_s, covers_s=covers_s + by_s)
    return replace(
        regions,
        times_s=regions.times_s + by_s,
        covers_s=regions.covers_s + by_s,
        sampled_times_s=regions.sampled_times_s + by_s,
        views=views,
    )


def _views_of(views: Views, regions: Regions, thing: Thing, frames: np.ndarray) -> Floats:
    """[frames, D]: the thing's view that is nearest in time to each frame."""
    nearest = np.abs(regions.times_s[frames, None] - views.times_s).argmin(1)
    taken_at = np.abs(views.times_s[nearest, None] - regions.times_s).argmin(1)
    slots = iou(views.boxes_xyxy[nearest], thing.boxes_xyxy[taken_at, None]).argmax(1)
    return views.regions[nearest, slots].astype(np.float32)


def _with_pasted(
    views: Views, regions: Regions, target: tuple[np.ndarray, np.ndarray], vectors: Floats
) -> Views:
    arrays = {name: values.copy() for name, values in arrays_of(views).items()}
    taken_at = np.abs(views.times_s[:, None] - regions.times_s).argmin(1)
    for view, row in np.argwhere(taken_at[:, None] == target[0]):
        frame, slot = target[0][row], target[1][row]
        arrays["boxes_xyxy"][view, slot] = regions.boxes_xyxy[frame, slot]
        arrays["regions"][view, slot] = vectors[row]
        whole, part = (v / np.linalg.norm(v) for v in (views.frames[view] / 1.0, vectors[row]))
        arrays["frames"][view] = quantise(whole + _SHARE_OF_FRAME * part)
    return Views(**arrays)
