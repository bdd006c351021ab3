"""Simulated scenes as a data set: each index gives the same scene every time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from grounding.geometry import area
from grounding.language.reading import read_sentence
from grounding.regions import Regions
from grounding.stgrn.config import PREDICATES
from grounding.stgrn.evidence.encoding import encode_sentences
from grounding.training.examples import Example, Scene, Triplet, TrueTube
from grounding.training.simulator import detector, views, wording
from grounding.training.simulator.noise import DetectorNoise
from grounding.training.simulator.world import ASPECT, TICK_S, Fact, Shot, stage
from grounding.video.values import SAMPLE_FPS

_TICKS_A_SAMPLE = round(1 / SAMPLE_FPS / TICK_S)
_FRAME = np.array([ASPECT, 1, ASPECT, 1])
_ODDS = {
    "present": 4.0,
    "hold": 6.0,
    "grab": 6.0,
    "release": 6.0,
    "touch": 4.0,
    "ride": 4.0,
    "sit": 4.0,
    "get_on": 2.0,
    "get_off": 2.0,
    "towards": 2.0,
    "go_left": 0.5,
    "go_right": 0.5,
    "stand": 0.3,
}
_LABEL_OF = {
    "hold": "hold",
    "touch": "touch",
    "ride": "ride",
    "sit": "above",
    "next_to": "next_to",
    "in_front_of": "in_front_of",
    "behind": "behind",
}
_ALIKE_IN_LENGTH = 8  # neighbouring scenes are batched together, and padding is wasted work


class SimulatedScenes(Sequence[Scene]):
    def __init__(
        self,
        noise: DetectorNoise,
        *,
        count: int,
        seed: int,
        sentences: int = 4,
        false_share: float = 0.15,
        unseen_wordings: bool = False,
        regions: int = 20,
        seconds: tuple[float, float] = (5.0, 26.0),
    ) -> None:
        self._noise, self._count, self._seed, self._sentences = noise, count, seed, sentences
        self._false_share, self._unseen = false_share, unseen_wordings
        self._regions, self._seconds = regions, seconds

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        if not 0 <= index < self._count:
            raise IndexError(index)
        shared = np.random.default_rng([self._seed, 0, index // _ALIKE_IN_LENGTH])
        stride = int(shared.choice([1, 2, 3], p=[0.08, 0.8, 0.12]))
        step = stride * _TICKS_A_SAMPLE
        frames = max(int(shared.uniform(*self._seconds) / TICK_S / max(step, 3)), 6)
        rng = np.random.default_rng([self._seed, 1, index])
        while True:
            cuts = (
                rng.choice(np.arange(1, frames // 6), rng.choice([0, 0, 0, 1, 2]), replace=False)
                * 6
                if frames >= 18
                else []
            )
            starts = [0, *sorted(cuts)]
            shots = {
                start: stage(rng, (end - start) * step)
                for start, end in zip(starts, [*starts[1:], frames], strict=True)
            }
            if any(shot.facts for shot in shots.values()):
                return self._scene(rng, shots, step)

    def _scene(self, rng: Generator, shots: dict[int, Shot], step: int) -> Scene:
        looked = {
            start: np.arange(step // 2, len(shot.camera), step) for start, shot in shots.items()
        }
        regions = Regions.join(
            [self._detect(rng, shot, start, looked[start], step) for start, shot in shots.items()]
        )
        facts = [(start, fact) for start, shot in shots.items() for fact in shot.facts]
        things = [thing for shot in shots.values() for thing in shot.things]
        counts = Counter(fact.predicate for _, fact in facts)
        odds = np.array([_ODDS.get(f.predicate, 1.0) / counts[f.predicate] for _, f in facts])

        # People ask about what they can see well.
        odds *= [np.sqrt(area(shots[s].boxes(f.subject)[f.start : f.end]).mean()) for s, f in facts]

        sentences, answers = [], []
        for _ in range(self._sentences):
            for _attempt in range(20):  # for a claim that one fact fits clearly best
                start, fact = facts[rng.choice(len(facts), p=odds / odds.sum())]
                said = wording.claim(rng, fact)
                if all(
                    f is fact or not said.fits(f) or 3 * _length(f) < _length(fact)
                    for _, f in facts
                ):
                    break
            false = wording.falsify(rng, said, things) if rng.random() < self._false_share else None
            sentences.append(wording.say(rng, false or said, unseen=self._unseen))
            target = fact.subject if said.wants_subject or fact.thing is None else fact.thing
            boxes = np.zeros((len(regions), 4), np.float32)
            boxes[start : start + len(looked[start])] = (
                shots[start].boxes(target)[looked[start]] / _FRAME
            )
            answers.append(
                None
                if false
                else TrueTube(start + fact.start / step, start + fact.end / step, boxes)
            )
        encoded = encode_sentences(
            [read_sentence(sentence) for sentence in sentences], views.ENCODERS
        )
        triplets = [
            t for start, fact in facts for t in _triplets(shots[start], fact, start, looked[start])
        ]
        return Scene(
            regions, [Example(*pair) for pair in zip(encoded, answers, strict=True)], triplets
        )

    def _detect(
        self, rng: Generator, shot: Shot, start: int, ticks: NDArray[np.int64], step: int
    ) -> Regions:
        seen = detector.detect(rng, shot, ticks, self._noise, self._regions)
        numbers = start + np.arange(len(ticks))
        edges_s = numbers[:, None] * step * TICK_S + np.array([0, step * TICK_S])
        regions = Regions(
            times_s=edges_s.mean(1),
            covers_s=edges_s,
            cuts=(numbers == start) & (start > 0),
            sampled_times_s=edges_s.mean(1, keepdims=True),
            sampled_frames=numbers[:, None],
            boxes_xyxy=seen.boxes_xyxy.astype(np.float32),
            embeddings=seen.embeddings.astype(np.float16),
            logit_bias=seen.shift.astype(np.float32) * np.float32(detector.SCALE),
            logit_gain=np.full(seen.shift.shape, detector.SCALE, np.float32),
            kinds=seen.kinds.astype(np.float32),
            colours=seen.colours.astype(np.float16),
            frame_features=seen.embeddings.mean(1).astype(np.float16),
            aspects=np.full(len(ticks), ASPECT, np.float32),
        )
        # The views have a generator of their own, so their noise changes nothing else in a scene.
        return replace(regions, views=views.view(rng.spawn(1)[0], shot, ticks, regions))


def _length(fact: Fact) -> int:
    return fact.end - fact.start


def _triplets(shot: Shot, fact: Fact, start: int, ticks: NDArray[np.int64]) -> list[Triplet]:
    if fact.thing is None or fact.predicate not in _LABEL_OF:
        return []
    inside = np.flatnonzero((ticks >= fact.start) & (ticks < fact.end))
    subject, thing = (
        shot.boxes(party)[ticks[inside]] / _FRAME for party in (fact.subject, fact.thing)
    )
    triplets = [
        Triplet(start + inside, subject, PREDICATES.index(_LABEL_OF[fact.predicate]), thing)
    ]
    if fact.predicate in ("ride", "sit"):
        triplets.append(Triplet(start + inside, thing, PREDICATES.index("beneath"), subject))
    return triplets
