"""Regions that another detector made, read from one NumPy `.npz` file for each video."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from grounding.errors import InputError
from grounding.kinds import KINDS
from grounding.language.lexicon import COLOURS
from grounding.regions import ZONES, Regions
from grounding.video.values import VideoFacts

_SHAPES = {
    "times_s": "N",
    "boxes_xyxy": "NK4",
    "features": "NKD",
    "size_px": "2",
    "scores": "NK",
    "frame_features": "ND",
}
_OPTIONAL = ("scores", "frame_features")


class Imported:
    """It reads like an entry of the region index."""

    def __init__(self, file: Path) -> None:
        self._file = file
        regions, (width, height) = self._read()
        self.facts = VideoFacts(
            float(regions.covers_s[-1, 1]), width, height, len(regions), len(regions), None
        )

    def chunks(self, start_s: float = 0.0, end_s: float = float("inf")) -> Iterator[Regions]:
        yield self._read()[0]

    def _read(self) -> tuple[Regions, tuple[int, int]]:
        try:
            with np.load(self._file, allow_pickle=False) as file:
                arrays = {name: np.asarray(file[name], float) for name in _SHAPES if name in file}
        except (OSError, ValueError, TypeError, zipfile.BadZipFile) as error:
            raise InputError(f"cannot read {self._file}: {error}") from error
        lengths = {"2": 2, "4": 4}
        for name, axes in _SHAPES.items():
            if name not in arrays and name in _OPTIONAL:
                continue
            shape = arrays[name].shape if name in arrays else ()
            fits = len(shape) == len(axes) and all(
                lengths.setdefault(a, n) == n > 0 for a, n in zip(axes, shape, strict=True)
            )
            if not fits or not np.isfinite(arrays[name]).all():
                raise InputError(
                    f"{self._file} needs a finite array {name} of shape [{', '.join(axes)}]; it "
                    f"has {list(shape) or 'none'}"
                )
        times_s, size_px = arrays["times_s"], arrays["size_px"]
        if (np.diff(times_s) <= 0).any() or lengths["K"] < 2:
            raise InputError(f"{self._file} needs rising times_s, and at least 2 regions a frame")
        nodes = arrays["boxes_xyxy"].shape[:2]
        odds = np.clip(arrays.get("scores", np.full(nodes, 0.5)), 1e-4, 1 - 1e-4)
        edges_s = np.append(
            times_s, times_s[-1] + (np.diff(times_s)[-1] if len(times_s) > 1 else 0.2)
        )
        regions = Regions(
            times_s=times_s,
            covers_s=np.stack([edges_s[:-1], edges_s[1:]], 1),
            cuts=np.zeros(len(times_s), bool),
            sampled_times_s=times_s[:, None],
            sampled_frames=np.arange(len(times_s))[:, None],
            boxes_xyxy=(arrays["boxes_xyxy"] / np.tile(size_px, 2)).astype(np.float32),
            embeddings=_unit(arrays["features"]),
            logit_bias=np.zeros(nodes, np.float32),
            logit_gain=np.ones(nodes, np.float32),
            kinds=np.repeat(np.log(odds / (1 - odds))[..., None], len(KINDS), -1).astype(
                np.float32
            ),
            colours=np.ones((*nodes, len(ZONES), len(COLOURS)), np.float16)
            / np.float16(len(COLOURS)),
            frame_features=_unit(arrays.get("frame_features", arrays["features"].mean(1))),
            aspects=np.full(len(times_s), size_px[0] / size_px[1], np.float32),
        )
        return regions, (int(size_px[0]), int(size_px[1]))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)).astype(np.float16)
