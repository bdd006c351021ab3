"""What happens in a simulated shot: who is where at each moment, and which facts hold when."""

from dataclasses import dataclass, field

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from grounding.geometry import Floats, area, intersection, overlap_along
from grounding.language.lexicon import COLOURS
from grounding.stgrn.tubes.spans import gainful_runs

TICK_S = 0.1
ASPECT = 1.6
PICTURE = np.array([0, 0, ASPECT, 1.0])
# Each category's kind, and its width and height where an adult is 1 high.
CATEGORIES = {
    "man": ("person", 0.36, 1.0),
    "woman": ("person", 0.34, 0.95),
    "child": ("person", 0.27, 0.62),
    "dog": ("animal", 0.55, 0.38),
    "cat": ("animal", 0.35, 0.24),
    "horse": ("animal", 1.1, 0.9),
    "bird": ("animal", 0.25, 0.22),
    "car": ("vehicle", 1.9, 0.8),
    "bicycle": ("vehicle", 0.8, 0.58),
    "scooter": ("vehicle", 0.6, 0.55),
    "skateboard": ("vehicle", 0.45, 0.12),
    "chair": ("furniture", 0.42, 0.55),
    "sofa": ("furniture", 1.2, 0.55),
    "table": ("furniture", 0.8, 0.45),
    "ball": ("portable", 0.15, 0.15),
    "toy": ("portable", 0.2, 0.2),
    "cup": ("portable", 0.1, 0.12),
    "bag": ("portable", 0.24, 0.26),
    "guitar": ("portable", 0.5, 0.3),
    "door": ("fixture", 0.5, 1.2),
    "tree": ("fixture", 0.8, 1.5),
    "shoe": ("worn", 0.13, 0.08),
    "hat": ("worn", 0.18, 0.13),
}
_COLOUR_ODDS = np.array([5, 3, 4, 3, 1, 1.5, 2, 4, 1, 1.5, 2]) / 28


@dataclass(eq=False)
class Thing:
    category: str
    colours: tuple[str, str]  # above and below; the same unless it is a person
    feet: Floats  # [T, 2]: the middle of the box's lower edge, in picture heights
    size: Floats  # [T, 2]

    @property
    def kind(self) -> str:
        return CATEGORIES[self.category][0]

    @property
    def whole_boxes(self) -> Floats:
        return np.concatenate(
            [self.feet - self.size * (0.5, 1), self.feet + self.size * (0.5, 0)], 1
        )


@dataclass(frozen=True)
class Fact:
    subject: Thing
    predicate: str
    thing: Thing | None
    start: int  # in ticks, half-open
    end: int


@dataclass
class Shot:
    camera: Floats  # [T, 2]
    things: list[Thing] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)

    def boxes(self, thing: Thing) -> Floats:
        """[T, 4] as the camera sees them, cut off at the picture's edges."""
        return np.clip(thing.whole_boxes - np.tile(self.camera, 2), 0, np.tile(PICTURE[2:], 2))

    def share_in_view(self, thing: Thing) -> Floats:
        return intersection(self.boxes(thing), PICTURE) / area(thing.whole_boxes)


def stage(rng: Generator, ticks: int) -> Shot:
    return _Director(rng, ticks).shot


class _Director:
    def __init__(self, rng: Generator, ticks: int) -> None:
        self.rng, self.ticks = rng, ticks
        self.adult = rng.uniform(0.3, 0.85)
        shake = rng.choice([0, 0.05, 0.25])
        self.shot = Shot(self._wobble(12, 2) * (shake, shake / 4))
        people = [
            self._walker(rng.choice(["man", "woman", "child"]))
            for _ in range(rng.choice([1, 1, 2, 2, 2, 3, 5]))
        ]
        others = [
            self._walker(rng.choice(["dog", "cat", "horse", "bird", "car"]))
            for _ in range(rng.choice([0, 0, 1, 2]))
        ]
        if len(people + others) > 1 and rng.random() < 0.45:
            self._meet(people[0], (people + others)[rng.integers(1, len(people + others))])
        if rng.random() < 0.4:
            self._mount(people[-1])
        for _ in range(rng.choice([0, 1, 1, 1, 2])):
            self._handle(people[:2])
        for _ in range(rng.integers(3)):
            thing = self._add(rng.choice(list(CATEGORIES)[7:21]))
            thing.feet[:] = rng.uniform(0, ASPECT), rng.uniform(0.45, 1)
        self._observe(people + others)

    def _wobble(self, smoothness: float, columns: int) -> Floats:
        noise = self.rng.normal(size=(self.ticks, columns))
        return np.asarray(gaussian_filter1d(noise, smoothness, axis=0) * np.sqrt(3.5 * smoothness))

    def _add(self, category: str) -> Thing:
        kind, width, height = CATEGORIES[category]
        upper, lower = (str(name) for name in self.rng.choice(COLOURS, 2, p=_COLOUR_ODDS))
        size = self.adult * self.rng.uniform(0.8, 1.2, 2) * (width, height)
        size = size * np.exp(
            self._wobble(6, 2) * ((0.13, 0.05) if kind in ("person", "animal") else 0.02)
        )
        thing = Thing(
            str(category),
            (upper, lower if kind == "person" else upper),
            np.zeros((self.ticks, 2)),
            size,
        )
        self.shot.things.append(thing)
        return thing

    def _walker(self, category: str) -> Thing:
        """Goes from place to place with pauses, and may come in or go out at the sides."""
        rng, thing = self.rng, self._add(category)
        reach = 0.6 if rng.random() < 0.45 else -0.2
        floor = min(self.adult + rng.uniform(0.05, 0.3), 1.05)
        times, places = (
            [-rng.uniform(0, 20)],
            [np.array([rng.uniform(-reach, ASPECT + reach), floor])],
        )
        while times[-1] < self.ticks:
            if rng.random() < 0.45:
                places.append(places[-1])
                times.append(times[-1] + rng.uniform(10, 90))
            else:
                places.append(
                    np.array([rng.uniform(-reach, ASPECT + reach), floor + rng.normal(0, 0.04)])
                )
                speed = self.adult * rng.uniform(0.25, 1.0) * TICK_S
                times.append(times[-1] + 3 + abs(places[-1][0] - places[-2][0]) / speed)
        for axis in (0, 1):
            thing.feet[:, axis] = np.interp(np.arange(self.ticks), times, np.array(places)[:, axis])
        thing.feet += 0.006 * self._wobble(3, 2)
        return thing

    def _episode(self, whole_odds: float) -> tuple[int, int]:
        if self.rng.random() < whole_odds:
            return 0, self.ticks
        length = int(self.ticks * self.rng.uniform(0.15, 0.7))
        start = int(self.rng.integers(-length // 3, self.ticks - 2 * length // 3))
        return max(start, 0), min(start + length, self.ticks)

    def _state(
        self, subject: Thing, predicate: str, thing: Thing | None, start: int, end: int
    ) -> None:
        """Record a fact for as long as its things are in view."""
        holds = np.zeros(self.ticks, bool)
        holds[max(start, 0) : max(end, 0)] = True
        self._states(subject, predicate, thing, holds, least=4)

    def _states(
        self,
        subject: Thing,
        predicate: str,
        thing: Thing | None,
        holds: NDArray[np.bool_],
        least: int = 8,
    ) -> None:
        for party in (subject, thing or subject):
            holds = holds & (self.shot.share_in_view(party) > 0.3)
        for start, end in gainful_runs(np.where(holds, 1.0, -np.float64(self.ticks))):
            if end - start >= least:
                self.shot.facts.append(Fact(subject, predicate, thing, start, end))

    def _meet(self, person: Thing, other: Thing) -> None:
        start, end = self._episode(0.2)
        now = np.arange(self.ticks)
        pull = np.clip(1 - np.maximum(start - now, now - end) / self.rng.uniform(12, 30), 0, 1)
        side = np.sign(other.feet[start, 0] - person.feet[start, 0]) * self.rng.uniform(0.25, 0.5)
        beside = person.feet + (person.size + other.size) * (side, 0)
        other.feet += pull[:, None] * (beside - other.feet)
        self._state(person, "touch", other, start, end)

    def _mount(self, person: Thing) -> None:
        category = self.rng.choice(["bicycle", "scooter", "skateboard", "horse", "chair", "sofa"])
        seat, (start, end) = self._add(category), self._episode(0.45)
        if seat.kind == "furniture":  # the person stays put, and walks on from there
            person.feet[end:] += person.feet[start] - person.feet[end - 1]
            person.feet[start:end] = person.feet[start]
        seat.feet[:] = person.feet[np.clip(np.arange(self.ticks), start, end - 1)]
        person.feet[start:end, 1] -= seat.size[start:end, 1] * (
            0.4 if category == "horse" else 0.12
        )
        self._state(person, "sit" if seat.kind == "furniture" else "ride", seat, start, end)
        if start > 3:
            self._state(person, "get_on", seat, start - 8, start + 6)
        if end < self.ticks - 3:
            self._state(person, "get_off", seat, end - 6, end + 8)

    def _handle(self, people: list[Thing]) -> None:
        """A thing that is picked up, held, and then put down or thrown, perhaps to someone else."""
        rng = self.rng
        item = self._add(rng.choice(["ball", "ball", "toy", "cup", "bag", "guitar"]))
        start, end = self._episode(0.25)
        turns = [(people[0], start, end)]
        while turns[-1][2] + 25 < self.ticks and rng.random() < 0.6:
            start = turns[-1][2] + int(rng.integers(4, 20))
            turns.append(
                (
                    people[rng.integers(len(people))],
                    start,
                    min(start + int(rng.integers(10, 60)), self.ticks),
                )
            )
        times: list[int] = []
        places: list[Floats] = []
        for person, start, end in turns:
            grip = (rng.uniform(-0.55, 0.55), -rng.uniform(0.35, 0.7)) + self._wobble(5, 2) * (
                0.15,
                0.08,
            )
            if start > 0 and (not times or start - times[-1] > 10):  # it waits on the ground
                times.append(start - 5)
                places.append(
                    person.feet[start]
                    + (rng.choice([-1, 1]) * rng.uniform(0.5, 0.9) * person.size[start, 0], 0)
                )
            times += range(start, end)
            places += list((person.feet + grip * person.size)[start:end])
            self._state(person, "hold", item, start, end)
            if start > 2:
                self._state(
                    person,
                    "grab",
                    item,
                    start - int(rng.integers(2, 7)),
                    start + int(rng.integers(3, 10)),
                )
            if end < self.ticks - 2:
                self._state(
                    person,
                    "release",
                    item,
                    end - int(rng.integers(3, 9)),
                    end + int(rng.integers(1, 5)),
                )
                flight = rng.choice([-1, 1]) * self.adult * rng.uniform(0.3, 0.8)
                times.append(end + 3)
                places.append(places[-1] + (flight, -abs(flight) * rng.uniform(-0.3, 0.6)))
        times.append(times[-1] + 8)
        places.append(
            np.array([places[-1][0] + rng.normal(0, 0.3), turns[-1][0].feet[turns[-1][2] - 1, 1]])
        )
        order = np.argsort(times)
        for axis in (0, 1):
            item.feet[:, axis] = np.interp(
                np.arange(self.ticks), np.array(times)[order], np.array(places)[order, axis]
            )

    def _observe(self, movers: list[Thing]) -> None:
        """The facts that follow from where everything is."""
        always = np.ones(self.ticks, bool)
        for thing in self.shot.things:
            self._states(thing, "present", None, always, least=5)
        for thing in movers:
            pace = gaussian_filter1d(np.gradient(thing.feet[:, 0]), 3) / TICK_S / self.adult
            self._states(thing, "go_left", None, pace < -0.12)
            self._states(thing, "go_right", None, pace > 0.12)
            self._states(thing, "stand", None, np.abs(pace) < 0.12, least=15)
            other = self.shot.things[self.rng.integers(len(self.shot.things))]
            if other is thing:
                continue
            ahead = np.sign(other.feet[:, 0] - thing.feet[:, 0])
            near = overlap_along(0, thing.whole_boxes, other.whole_boxes) > -1.2 * self.adult
            depth = gaussian_filter1d(thing.feet[:, 1] - other.feet[:, 1], 10)
            self._states(thing, "towards", other, pace * ahead > 0.12)
            self._states(thing, "away", other, pace * ahead < -0.12)
            self._states(thing, "next_to", other, near)
            self._states(thing, "in_front_of", other, near & (depth > 0.02))
            self._states(thing, "behind", other, near & (depth < -0.02))
            if thing.kind == "person":
                self._state(thing, "watch", other, *self._episode(0.5))
