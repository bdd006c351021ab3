"""Described clips as a data set: each index gives the same scene every time."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from grounding.errors import InputError
from grounding.geometry import area
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.training.examples import Example, Scene, TrueTube
from grounding.training.unlabelled import collage
from grounding.training.unlabelled.values import Clip

_LEAST_FRAMES, _MOST_FRAMES = 4, 24  # of a piece of a clip
_CLEARLY_LONGER = 3  # an answer must be so many times as long as any other occurrence
_ATTEMPTS = 200


class UnlabelledScenes(Sequence[Scene]):
    def __init__(
        self,
        clips: Sequence[Clip],
        encoded: Mapping[str, EncodedSentence],
        *,
        count: int,
        seed: int,
        sentences: int,
        false_share: float,
        joined: int,
        pasted: int,
    ) -> None:
        """A scene has pieces of up to `joined` clips, with up to `pasted` things put in each."""
        self._clips = [clip for clip in clips if len(clip.regions) >= _LEAST_FRAMES]
        self._encoded, self._near_misses = encoded, near_misses(list(encoded))
        self._count, self._seed, self._sentences = count, seed, sentences
        self._false_share, self._joined, self._pasted = false_share, joined, pasted

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, index: int) -> Scene:  # type: ignore[override]
        if not 0 <= index < self._count:
            raise IndexError(index)
        rng = np.random.default_rng([self._seed, index])
        for _ in range(_ATTEMPTS if self._clips else 0):
            shots = [self._shot(rng) for _ in range(rng.integers(self._joined) + 1)]
            clip = collage.join(shots)
            if examples := self._examples(rng, clip):
                return Scene(clip.regions, examples, [])
        raise InputError(
            "the detector sees too little in the unlabelled videos to say anything of them. Give "
            "longer ones, with people, animals or vehicles in clear view."
        )

    def _piece(self, rng: Generator) -> Clip:
        clip = self._clips[rng.integers(len(self._clips))]
        frames = len(clip.regions)
        length = min(int(rng.integers(_LEAST_FRAMES, 2 * _MOST_FRAMES)), frames, _MOST_FRAMES)
        start = int(rng.integers(frames - length + 1))
        return collage.cut(clip, start, start + length)

    def _shot(self, rng: Generator) -> Clip:
        host = self._piece(rng)
        for _ in range(rng.integers(self._pasted + 1)):
            donor = self._piece(rng)
            things = [t for t in donor.things if any(s.is_portable for s in t.statements)]
            if things:
                at = int(rng.integers(len(host.regions) - _LEAST_FRAMES + 1))
                host = collage.paste(rng, host, donor, things[rng.integers(len(things))], at)
        return host

    def _examples(self, rng: Generator, clip: Clip) -> list[Example]:
        occurrences: dict[str, list[TrueTube]] = defaultdict(list)
        for thing in clip.things:
            for said in thing.statements:
                occurrences[said.sentence].append(TrueTube(said.start, said.end, thing.boxes_xyxy))
        answers = {text: tube for text, tubes in occurrences.items() if (tube := _clearest(tubes))}
        if not answers:
            return []
        # People ask about what they can see well.
        odds = np.sqrt([area(t.boxes_xyxy[int(t.start)]) + 1e-6 for t in answers.values()])
        count, examples = min(self._sentences, len(answers)), []
        for text in rng.choice(list(answers), count, replace=False, p=odds / odds.sum()):
            false = [other for other in self._near_misses[text] if other not in occurrences]
            if false and rng.random() < self._false_share:
                examples.append(Example(self._encoded[rng.choice(false)], None))
            else:
                examples.append(Example(self._encoded[text], answers[text]))
        return examples


def near_misses(sentences: Sequence[str]) -> dict[str, list[str]]:
    """For each sentence, those of the others that differ from it in one word."""
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for sentence in sentences:
        for pattern in _with_a_blank(sentence):
            alike[pattern].append(sentence)
    return {
        sentence: [s for blank in _with_a_blank(sentence) for s in alike[blank] if s != sentence]
        for sentence in sentences
    }


def _with_a_blank(sentence: str) -> list[tuple[str, ...]]:
    words = sentence.split()
    return [(*words[:place], "", *words[place + 1 :]) for place in range(len(words))]


def _clearest(tubes: list[TrueTube]) -> TrueTube | None:
    longest, *rest = sorted(tubes, key=lambda tube: tube.start - tube.end)
    length = longest.end - longest.start
    return None if rest and length < _CLEARLY_LONGER * (rest[0].end - rest[0].start) else longest
