"""A stand-in detector for simulated shots, and the text encoder that goes with it.

Its vectors live in a small space of their own, built so that logits, the gaps between right and
wrong names, and the likeness of regions within and across tracks are spread as OWL-ViT's are.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from grounding.geometry import Floats, area, share_inside, size
from grounding.kinds import KINDS
from grounding.language.lexicon import COLOURS
from grounding.regions import ZONES
from grounding.training.simulator.noise import DetectorNoise
from grounding.training.simulator.world import ASPECT, CATEGORIES, Shot, Thing

DIMENSIONS = 96
SCALE = 10.0
_AXES = {name: axis for axis, name in enumerate(("any", *KINDS, *CATEGORIES, *COLOURS))}
_ALIASES = {"boy": "child", "girl": "child", "adult": "person", "bike": "bicycle", "couch": "sofa"}
_FRAME = np.array([ASPECT, 1, ASPECT, 1])


def _axis(name: str) -> Floats:
    return np.eye(1, DIMENSIONS, _AXES[name])[0]


@cache
def _word_vector(word: str) -> Floats:
    word = _ALIASES.get(word, word)
    word = word[:-1] if word[:-1] in CATEGORIES and word.endswith("s") else word
    if word in KINDS:
        return _axis(word)
    if word in CATEGORIES:
        kind = CATEGORIES[word][0]
        shares = (0.95, 0.3) if kind == "person" else (0.65, 0.75)
        return shares[0] * _axis(kind) + shares[1] * _axis(word)
    if word in COLOURS:
        return 0.3 * _axis(word)
    return np.random.default_rng(zlib.crc32(word.encode())).normal(0, 0.02, DIMENSIONS)


def encode_text(texts: Sequence[str]) -> NDArray[np.float32]:
    vectors = np.array([sum(_word_vector(word) for word in text.split()) for text in texts])
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), np.float32)


_NAMES = np.stack([_word_vector(name) for name in CATEGORIES], 1)
_KIND_OF_NAME = np.array([KINDS.index(kind) for kind, _, _ in CATEGORIES.values()])


@dataclass(frozen=True, slots=True)
class Sightings:
    """[N, K, ...] each, as in `Regions`."""

    boxes_xyxy: Floats
    embeddings: Floats
    shift: Floats
    kinds: Floats
    colours: Floats


def detect(
    rng: Generator, shot: Shot, ticks: NDArray[np.int64], noise: DetectorNoise, count: int
) -> Sightings:
    """The `count` strongest detections at each of `ticks`."""
    found = _Candidates(rng, len(ticks), noise)
    seen = [shot.boxes(thing)[ticks] for thing in shot.things]
    for thing, boxes in zip(shot.things, seen, strict=True):
        hidden = np.zeros(len(ticks))
        for other, cover in zip(shot.things, seen, strict=True):
            in_front = other.feet[ticks, 1] > thing.feet[ticks, 1] + 0.02
            hidden = np.maximum(hidden, in_front * share_inside(boxes, cover))
        in_view = shot.share_in_view(thing)[ticks]
        smallness = np.clip(np.log(0.01 / (area(boxes) + 1e-4)), 0, 2)
        strength = rng.normal(-0.3 if thing.kind == "person" else -0.8, 0.7)
        strength = strength - 2.5 * hidden**2 - 3 * (1 - in_view) ** 2 - 0.5 * smallness
        found.add_thing(thing, boxes, np.where(in_view > 0.1, strength, -np.inf))
    found.add_clutter(np.tile(shot.camera[ticks], 2), count)
    return found.strongest(count)


class _Candidates:
    def __init__(self, rng: Generator, frames: int, noise: DetectorNoise) -> None:
        self._rng, self._frames, self._noise = rng, frames, noise
        self._rows: list[tuple[Floats, Floats, Floats, Floats]] = []
        self._background = rng.dirichlet(np.array([4, 6, 2, 0.5, 0.5, 0.5, 2, 1, 0.2, 0.3, 3]) / 3)

    def add_thing(self, thing: Thing, boxes: Floats, strength: Floats) -> None:
        rng = self._rng
        look = self._look(thing.category) + 0.1 * _axis(thing.colours[0])
        upper, lower = (self._painted(colour) for colour in thing.colours)
        colours = np.stack(
            [(upper + lower + self._background) / 3, self._painted("brown"), upper, lower]
        )
        self._add(boxes, strength, look, colours)
        sides = np.tile(size(boxes), 2)
        for _ in range(rng.integers(3)):  # boxes around only a part of it
            cut = rng.uniform(0, 0.5, 4) * (rng.random(4) < 0.5) * (0.9, 0.9, -0.9, -0.9)
            weaker = (
                strength
                - rng.uniform(0.3, 2.0)
                + np.where(rng.random(self._frames) < 0.6, 0, -np.inf)
            )
            self._add(boxes + cut * sides, weaker, look + rng.normal(0, 0.03, DIMENSIONS), colours)
        if thing.kind == "person":
            for name, edges in (
                ("shoe", (0.1, 0.88, -0.5, 0)),
                ("shoe", (0.5, 0.88, -0.1, 0)),
                ("hat", (0.25, 0, -0.25, -0.85)),
            ):
                if rng.random() < 0.45:
                    self._add(
                        boxes + edges * sides,
                        strength - rng.uniform(0.2, 2),
                        self._look(name),
                        colours,
                    )

    def add_clutter(self, camera: Floats, count: int) -> None:
        """`count` places, each filled by one faint real detection after another."""
        rng, pool = self._rng, self._noise.clutter
        for _ in range(count):
            picks = [pool[i] for i in rng.integers(len(pool), size=6)]
            lives = np.array([pick.frames for pick in picks]) * rng.choice([1, 3, 10])
            which = np.resize(np.repeat(np.arange(len(picks)), lives), self._frames)
            names = [
                str(rng.choice(np.array(list(CATEGORIES))[pick.kind == _KIND_OF_NAME]))
                for pick in picks
            ]
            self._add(
                np.array([pick.box_xyxy for pick in picks])[which] * _FRAME - camera,
                np.array([pick.strength for pick in picks])[which],
                np.array([self._look(name, clarity=0.6) for name in names])[which],
                np.array([pick.colours for pick in picks], float)[which],
                missable=False,
            )

    def strongest(self, count: int) -> Sightings:
        boxes, strength, looks, colours = (
            np.stack(parts, 1) for parts in zip(*self._rows, strict=True)
        )
        chosen = np.arange(self._frames)[:, None], np.argsort(-strength, 1)[:, :count]
        embeddings = looks[chosen] / np.linalg.norm(looks[chosen], axis=-1, keepdims=True)
        dots = embeddings @ _NAMES
        shift = strength[chosen] / SCALE - dots.max(-1)
        best = np.stack(
            [dots[..., kind == _KIND_OF_NAME].max(-1) for kind in range(len(KINDS))], -1
        )
        corners = np.clip(boxes[chosen] / _FRAME, 0, 1)
        corners[..., 2:] = np.maximum(corners[..., 2:], corners[..., :2])
        return Sightings(
            corners, embeddings, shift, (best + shift[..., None]) * SCALE, colours[chosen]
        )

    def _look(self, category: str, clarity: float = 1.0) -> Floats:
        named = 0.33 * _axis(CATEGORIES[category][0]) + 0.3 * _axis(category)
        return 0.65 * _axis("any") + clarity * named + self._rng.normal(0, 0.052, DIMENSIONS)

    def _painted(self, colour: str) -> Floats:
        """A colour as counted in pixels: partly itself, partly shadow and background."""
        stray = self._rng.dirichlet(3 * self._background + 0.05)
        share = self._rng.beta(2.2, 2)
        return share * np.eye(len(COLOURS))[COLOURS.index(colour)] + (1 - share) * stray

    def _add(
        self,
        boxes: Floats,
        strength: Floats,
        look: Floats,
        colours: Floats,
        *,
        missable: bool = True,
    ) -> None:
        rng, trace = self._rng, self._noise.borrow(self._rng, self._frames)
        jitter = trace.boxes * rng.uniform(0.4, 1.2) + rng.normal(0, 0.03, 4)
        drift = (
            rng.standard_normal((self._frames, DIMENSIONS)) * trace.looks[:, None] / DIMENSIONS**0.5
        )
        shades = colours * np.exp(
            0.3 * rng.standard_normal((self._frames, len(ZONES), len(COLOURS)))
        )
        self._rows.append(
            (
                boxes + jitter * np.tile(size(boxes), 2),
                np.where(
                    trace.missed & missable & (rng.random() < 0.5),
                    -np.inf,
                    strength + trace.strength,
                ),
                look + drift,
                shades / (shades.sum(-1, keepdims=True) + 1e-9),
            )
        )
