"""The real detector's errors, measured on unlabelled clips, for simulated objects to borrow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from grounding.errors import InputError
from grounding.geometry import Floats, size
from grounding.regions import Regions
from grounding.stgrn.graph.tracks import track_regions

_LEAST_SIGHTINGS = 4
_CLEAR_LOGIT = -2.0


@dataclass(frozen=True, slots=True)
class Trace:
    """How one track's detections strayed from its steady course, frame by frame."""

    boxes: Floats  # [T, 4], in box sizes
    strength: Floats  # [T], in logits
    looks: Floats  # [T]: the embedding's distance from the track's mean
    missed: NDArray[np.bool_]  # [T]


@dataclass(frozen=True, slots=True)
class Clutter:
    """A faint detection: background, or a piece of something."""

    box_xyxy: Floats
    strength: float
    kind: int
    colours: Floats
    frames: int  # how long it lasted


@dataclass(frozen=True, slots=True)
class DetectorNoise:
    traces: list[Trace]
    clutter: list[Clutter]

    @classmethod
    def measure(cls, clips: Sequence[Regions]) -> "DetectorNoise":
        traces, clutter = [], []
        for regions in clips:
            tracks, objectness = track_regions(regions), regions.objectness
            for track in range(tracks.count):
                seen = np.nonzero(tracks.ids == track)
                strength, first = objectness[seen], (seen[0][0], seen[1][0])
                if strength.mean() < _CLEAR_LOGIT:
                    kind = int(regions.kinds[first].argmax())
                    box, colours = regions.boxes_xyxy[first], regions.colours[first]
                    clutter.append(
                        Clutter(box, float(strength.mean()), kind, colours, len(strength))
                    )
                elif len(strength) >= _LEAST_SIGHTINGS:
                    traces.append(
                        _trace(
                            seen[0], regions.boxes_xyxy[seen], strength, regions.embeddings[seen]
                        )
                    )
        if not traces or not clutter:
            raise InputError(
                "the clips show too little to measure the detector on. Give longer ones."
            )
        return cls(traces, clutter)

    def borrow(self, rng: Generator, frames: int) -> Trace:
        """Real traces, joined until they last for `frames`."""
        picks = [
            self.traces[i]
            for i in rng.integers(len(self.traces), size=frames // _LEAST_SIGHTINGS + 1)
        ]
        return Trace(
            *(
                np.concatenate([getattr(t, name) for t in picks])[:frames]
                for name in Trace.__slots__
            )
        )


def _trace(frames: NDArray[np.int64], boxes: Floats, strength: Floats, looks: Floats) -> Trace:
    life = np.arange(frames[0], frames[-1] + 1)
    nearest = np.searchsorted(frames, life)
    course = gaussian_filter1d(boxes, 1.0, axis=0, mode="nearest")
    jitter = np.clip((boxes - course) / np.tile(size(course) + 1e-3, 2), -0.3, 0.3)
    drift = np.linalg.norm(looks - looks.mean(0, dtype=np.float32), axis=1)
    return Trace(
        jitter[nearest],
        (strength - strength.mean())[nearest],
        drift[nearest],
        ~np.isin(life, frames),
    )
