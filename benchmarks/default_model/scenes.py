"""Scenes in which the time and the person must be chosen: action clips, tiled and then joined."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from benchmarks.default_model.cases import Case, Video
from benchmarks.default_model.corpus import Corpus
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.training.examples import Example, Scene, TrueTube
from grounding.training.unlabelled import collage
from grounding.training.unlabelled.values import Clip, Statement, Thing

_SHOTS, _SENTENCES = (3, 7), 4  # in a scene
_TILED_SHARE = 0.6  # of the shots
_BOXED_GROUPS = ("actions", "sentences", "questions", "tiled")


@dataclass(frozen=True, slots=True)
class Shots:
    single: list[Clip]
    tiled: list[Clip]
    encoded: Mapping[str, EncodedSentence]
    action_of: Mapping[str, str]  # by sentence
    excludes: Mapping[str, Collection[str]]  # for each action, those that cannot be taken for it

    @classmethod
    def of(cls, corpus: Corpus, folds: Collection[int]) -> "Shots":
        by_video: dict[Video, list[Case]] = defaultdict(list)
        for case in corpus.cases:
            is_boxed = case.is_true and case.keys is not None and case.group in _BOXED_GROUPS
            if is_boxed and case.video.fold in folds:
                by_video[case.video].append(case)
        single, tiled = list[Clip](), list[Clip]()
        for video, cases in by_video.items():
            clip = Clip(video.regions, [_thing(case) for case in cases])
            (tiled if cases[0].is_only_one else single).append(clip)
        action_of = {case.sentence: case.topic for cases in by_video.values() for case in cases}
        return cls(single, tiled, corpus.encoded(action_of), action_of, corpus.sets.excludes)


class JoinedScenes(Sequence[Scene]):
    """Each index gives the same scene every time. No scene shows an action twice."""

    def __init__(self, shots: Shots, *, count: int, seed: int) -> None:
        self._shots, self._count, self._seed = shots, count, seed

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        if not 0 <= index < self._count:
            raise IndexError(index)
        rng, shots, chosen = np.random.default_rng([self._seed, index]), self._shots, list[Clip]()
        for _ in range(rng.integers(*_SHOTS)):
            kind = shots.tiled if rng.random() < _TILED_SHARE else shots.single
            clips = (kind[number] for number in rng.permutation(len(kind)))
            chosen += islice((c for c in clips if all(self._differ(c, o) for o in chosen)), 1)
        joined = collage.join(chosen)
        examples = [
            Example(shots.encoded[said.sentence], TrueTube(said.start, said.end, thing.boxes_xyxy))
            for thing in joined.things
            for said in thing.statements
        ]
        asked = rng.permutation(len(examples))[:_SENTENCES]
        return Scene(joined.regions, [examples[number] for number in asked], [])

    def _differ(self, first: Clip, second: Clip) -> bool:
        action_of, excludes = self._shots.action_of, self._shots.excludes
        ours, theirs = (
            {action_of[thing.statements[0].sentence] for thing in clip.things}
            for clip in (first, second)
        )
        return all(a in excludes[b] and b in excludes[a] for a in ours for b in theirs)


def timed_scenes(corpus: Corpus, folds: Collection[int]) -> list[Scene]:
    """Whole videos in which an action starts and ends with no cut. They have no boxes."""
    cases = [c for c in corpus.cases if c.span_s and c.is_english and c.video.fold in folds]
    encoded, examples = corpus.encoded(case.sentence for case in cases), defaultdict(list)
    for case in cases:
        regions = case.video.regions
        start, end = np.interp(np.array(case.span_s), regions.edges_s, np.arange(len(regions) + 1))
        answer = TrueTube(start, end, np.zeros((len(regions), 4)), has_boxes=False)
        examples[case.video].append(Example(encoded[case.sentence], answer))
    return [Scene(video.regions, own, []) for video, own in examples.items()]


def _thing(case: Case) -> Thing:
    assert case.keys is not None
    regions = case.video.regions
    boxes = case.video.boxes_at(case.keys, regions.times_s)
    return Thing(boxes, [Statement(case.sentence, 0, len(regions))])
