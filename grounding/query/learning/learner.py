"""All that a sentence takes from its verdicts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.bundles.loading import Grounder
from grounding.errors import GroundingError, InputError
from grounding.index.entries import DamagedEntryError
from grounding.io.excerpts import excerpt
from grounding.labels.conflicts import standing
from grounding.labels.reading import Label
from grounding.labels.verdicts import Notes, Verdict, Verdicts
from grounding.query.learning.examples import Footage
from grounding.query.learning.fitting import Example, fit
from grounding.stgrn.evidence.encoding import EncodedSentence
from grounding.stgrn.tubes.judged import Extent, Pins, RightHit
from grounding.video.values import VideoFacts

PinsByVideo = dict[str, dict[str, Pins]]  # by content hash, and then by sentence
_MOST_EXAMPLES = 200  # of each kind, drawn by their hashes: each may cost a window's work


@dataclass(frozen=True, slots=True)
class Lesson:
    sentence: EncodedSentence  # with its adaptation
    pins: Mapping[str, Pins]  # by the content hash of their video


@dataclass(frozen=True, slots=True)
class _Studied:
    pin: RightHit | Extent
    example: Example | None


class Learner:
    """Of one sentence. It keeps its work, so that one more verdict costs only its own."""

    def __init__(self, text: str, sentence: EncodedSentence, grounder: Grounder) -> None:
        self._text, self._sentence, self._grounder = excerpt(text), sentence, grounder
        self._studied: dict[tuple[object, ...], _Studied] = {}

    def learn(self, verdicts: Sequence[Verdict], notes: Notes) -> Lesson:
        if not verdicts:
            return Lesson(self._sentence, {})
        verdicts, contradicted = standing(verdicts)
        notes.count(
            f'on "{self._text}" gave way to a later one that contradicts it',
            [verdict.name for verdict in contradicted],
        )
        by_video: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            by_video[verdict.content_hash].append(verdict)
        taught, pins, examples = _chosen(verdicts), {}, []
        unused: dict[str, list[str]] = defaultdict(list)
        for content_hash, own in by_video.items():
            try:
                studied = self._study_video(own, taught, unused)
            except (GroundingError, DamagedEntryError, OSError) as error:
                unused[str(error)] += [verdict.name for verdict in own]
                continue
            pins[content_hash] = Pins(
                tuple(item.pin for item in studied if isinstance(item.pin, RightHit)),
                tuple(item.pin for item in studied if isinstance(item.pin, Extent)),
            )
            examples += [item.example for item in studied if item.example]
        for cause, names in unused.items():
            notes.count(f'on "{self._text}" cannot be used ({cause})', names)
        return Lesson(self._adapted(examples, notes), pins)

    def _adapted(self, examples: list[Example], notes: Notes) -> EncodedSentence:
        if not self._grounder.follows_tracks:
            notes.say("this model takes no evidence, so verdicts change only their own hits")
            return self._sentence
        if not self._sentence.anyone:
            notes.say(
                "this bundle has no SigLIP 2, so verdicts are matched by the detector alone, which "
                "sees little of actions and settings"
            )
        return replace(self._sentence, adaptation=fit(examples)) if examples else self._sentence

    def _study_video(
        self, verdicts: list[Verdict], taught: set[str], unused: dict[str, list[str]]
    ) -> list[_Studied]:
        wrong = [v for v in verdicts if not v.label.span_s and len(v.label.boxes)]
        footage, studied = None, []
        for verdict in sorted(verdicts, key=lambda v: (_time_of(v.label), v.digest)):
            label, is_taught = verdict.label, verdict.digest in taught
            avoided = wrong if label.span_s and not len(label.boxes) else []
            key = (verdict.digest, is_taught, *(other.digest for other in avoided))
            if key not in self._studied:
                footage = footage or Footage(verdict.video.entry(), self._sentence, self._grounder)
                try:
                    self._studied[key] = _study(footage, label, avoided, is_taught)
                except InputError as error:
                    unused[str(error)].append(verdict.name)
                    continue
            studied.append(self._studied[key])
        return studied


def learn_sentences(
    texts: Sequence[str], encoded: Sequence[EncodedSentence], verdicts: Verdicts, grounder: Grounder
) -> tuple[list[EncodedSentence], PinsByVideo]:
    """The sentences, each adapted to its own verdicts, and the hits that those settle."""
    pairs = list(zip(texts, encoded, strict=True))
    judged = {text: sentence for text, sentence in pairs if verdicts.on(text)}
    pins = PinsByVideo()
    for text, sentence in judged.items():
        lesson = Learner(text, sentence, grounder).learn(verdicts.on(text), verdicts.notes)
        judged[text] = lesson.sentence
        for content_hash, own in lesson.pins.items():
            pins.setdefault(content_hash, {})[text] = own
    return [judged.get(text, sentence) for text, sentence in pairs], pins


def _study(footage: Footage, label: Label, avoided: list[Verdict], is_taught: bool) -> _Studied:
    extent, is_right = _extent(label, footage.facts), label.span_s is not None
    if extent.start_s >= extent.end_s:
        raise InputError("its time is not within its video")
    lacks_boxes = is_right and not len(extent.keys)
    sightings = []
    if is_taught or lacks_boxes:
        others = [_extent(verdict.label, footage.facts) for verdict in avoided]
        sightings = footage.sightings(extent, others, is_right)
    examples = [sighting.example for sighting in sightings if is_taught]
    # It is by its best part that a long stretch is found, rightly or not.
    example = max(examples, key=lambda example: example.logit, default=None)
    if not is_right:
        return _Studied(extent, example)
    if lacks_boxes and sightings:
        keys = np.concatenate([sighting.keys for sighting in sightings])
        extent = replace(extent, keys=keys[np.unique(keys[:, 0], return_index=True)[1]])
    if not len(extent.keys) or (tube := footage.tube(extent)) is None:
        raise InputError("nothing was recorded at its time")
    watched_s = min(label.range_s[0], extent.start_s), max(label.range_s[1], extent.end_s)
    return _Studied(RightHit(tube, watched_s), example)


def _time_of(label: Label) -> tuple[float, float]:
    return label.span_s or label.range_s


def _extent(label: Label, facts: VideoFacts) -> Extent:
    start_s, end_s = _time_of(label)
    keys = label.boxes / np.array([1, *(facts.width, facts.height) * 2])
    keys[:, 1:] = keys[:, 1:].clip(0, 1)
    return Extent(max(start_s, 0.0), min(end_s, facts.duration_s), keys)


def _chosen(verdicts: Sequence[Verdict]) -> set[str]:
    """The digests of those to learn from. One more verdict changes the choice by at most one."""
    kinds = ([v.digest for v in verdicts if bool(v.label.span_s) is kind] for kind in (True, False))
    return {digest for digests in kinds for digest in sorted(digests)[:_MOST_EXAMPLES]}
