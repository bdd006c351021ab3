"""How often tracks guess where a person was, and how long they last. It needs no labels.

    python -m benchmarks.tracking VIDEO... --index FOLDER

The index must have the videos. Some sightings are withheld from the tracker, and the boxes that
it would draw in their frames are compared with all the people that the detector saw there. A box
on a person whom the detector missed counts as wrong, so compare trackers and expect no zero.
Ending every track at once would draw no wrong box: read the two counts and the length together.
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grounding.cli.displays import print_table
from grounding.geometry import interpolate, pairwise_iou
from grounding.kinds import KINDS
from grounding.query.models import stored_index
from grounding.regions import Regions
from grounding.stgrn.graph.tracks import track_regions
from grounding.stgrn.graph.windows import WHOLE_VIDEO, cut_windows
from grounding.video.content import content_hash

Tracker = Callable[[Regions], NDArray[np.int64]]  # gives [N, K] ids

_CLEAR_LOGIT = -2.5  # of a person whose track is judged; lower takes in limbs and shadows
_ON_IOU = 0.3  # with some person, for a drawn box to be right
_HIDDEN_SHARE = 0.2


def measure(windows: Sequence[Regions], tracker: Tracker) -> dict[str, float]:
    rng = np.random.default_rng(0)
    hidden, halved, lengths = [], [], []
    for regions in windows:
        frames = np.arange(len(regions))
        shown = rng.random(regions.shape) > _HIDDEN_SHARE
        hidden += _drawn_ious(regions, np.where(shown, tracker(_hide(regions, ~shown, rng)), -1))
        ids = np.full(regions.shape, -1)
        ids[::2] = tracker(regions[frames[::2]])
        halved += _drawn_ious(regions, ids)
        ids = tracker(regions)[_clear_people(regions)]
        lengths += np.bincount(ids)[ids].tolist()
    figures = {"sightings in a sighting's track": float(np.mean(lengths))}
    for name, ious in (("sightings hidden", hidden), ("every other frame", halved)):
        right = sum(overlap > _ON_IOU for overlap in ious)
        figures[f"{name}: boxes on a person"] = right
        figures[f"{name}: boxes on nobody"] = len(ious) - right
    return figures


def _people(regions: Regions) -> NDArray[np.bool_]:
    return np.asarray(regions.kinds.argmax(-1) == KINDS.index("person"))


def _clear_people(regions: Regions) -> NDArray[np.bool_]:
    return _people(regions) & (regions.objectness > _CLEAR_LOGIT)


def _hide(regions: Regions, hidden: NDArray[np.bool_], rng: np.random.Generator) -> Regions:
    """Those regions are made to look like nothing else, so that no track takes them."""
    noise = rng.normal(size=regions.embeddings.shape)
    noise /= np.linalg.norm(noise, axis=-1, keepdims=True)
    return replace(
        regions,
        embeddings=np.where(hidden[..., None], noise, regions.embeddings).astype(np.float16),
        kinds=np.where(hidden[..., None], np.float32(-20), regions.kinds),
    )


def _drawn_ious(regions: Regions, ids: NDArray[np.int64]) -> list[float]:
    """The best IoU with a person, of each box in a gap of a person's track. Id -1 is withheld."""
    people, ious = _people(regions), []
    for track in np.unique(ids[_clear_people(regions) & (ids >= 0)]):
        frames, slots = np.nonzero(ids == track)
        gaps = np.setdiff1d(np.arange(frames[0], frames[-1]), frames)
        seen_s, boxes = regions.times_s[frames], regions.boxes_xyxy[frames, slots]
        drawn = interpolate(regions.times_s[gaps], seen_s, boxes)
        overlaps = pairwise_iou(drawn[:, None], regions.boxes_xyxy[gaps])[:, 0]
        ious += (overlaps * people[gaps]).max(1).tolist()
    return ious


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+", metavar="VIDEO")
    parser.add_argument("--index", required=True)
    given = parser.parse_args()
    index, windows = stored_index(None, given.index), []
    for video in given.videos:
        with video.open("rb") as file:
            entry = index.find(content_hash(file))
        if entry is None:
            raise SystemExit(f"{video} is not in {given.index}. Add it with `grounding index`.")
        windows += [w.regions for w in cut_windows(entry.chunks(), [WHOLE_VIDEO], overlap=0)]
    figures = measure(windows, lambda regions: track_regions(regions).ids)
    print_table(("figure", "value"), [(name, round(value, 1)) for name, value in figures.items()])


if __name__ == "__main__":
    main()
