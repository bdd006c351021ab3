"""All that a sentence takes from its verdicts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.errors import GroundingError, InputError
from grounding.index.entries import DamagedEntryError
from grounding.io.excerpts import excerpt
from grounding.labels.reading import Label
from grounding.query.learning.conflicts import standing
from grounding.query.learning.examples import ScoredVideo, extent_of
from grounding.query.learning.fitting import Example, fit
from grounding.query.learning.verdicts import Notes, Verdict, Verdicts
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.judged import Extent, JudgedHits, RightHit

JudgedByVideo = dict[str, dict[str, JudgedHits]]  # by content hash, and then by sentence
_MOST_EXAMPLES = 200  # of each kind, drawn by their hashes: each may cost a window's work


@dataclass(frozen=True, slots=True)
class CorrectedSentence:
    sentence: EncodedSentence  # with its adapter
    judged: Mapping[str, JudgedHits]  # by the content hash of their video


@dataclass(frozen=True, slots=True)
class _VerdictUse:
    """What one verdict gives: a hit to keep or rule out, and perhaps an example."""

    hit: RightHit | Extent
    example: Example | None


class Learner:
    """Of one sentence. It keeps its work, so that one more verdict costs only its own."""

    def __init__(self, text: str, sentence: EncodedSentence, grounder: Grounder) -> None:
        self._text, self._sentence, self._grounder = excerpt(text), sentence, grounder
        self._uses: dict[tuple[object, ...], _VerdictUse] = {}

    def learn(self, verdicts: Sequence[Verdict], notes: Notes) -> CorrectedSentence:
        if not verdicts:
            return CorrectedSentence(self._sentence, {})
        verdicts, contradicted = standing(verdicts)
        notes.count(
            f'on "{self._text}" gave way to a later one that contradicts it',
            [verdict.name for verdict in contradicted],
        )
        by_video: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in verdicts:
            by_video[verdict.content_hash].append(verdict)
        chosen, judged_hits, examples = _chosen(verdicts), {}, []
        unused: dict[str, list[str]] = defaultdict(list)
        for content_hash, own in by_video.items():
            try:
                uses = self._use_in_video(own, chosen, unused)
            except (GroundingError, DamagedEntryError, OSError) as error:
                unused[str(error)] += [verdict.name for verdict in own]
                continue
            judged_hits[content_hash] = JudgedHits(
                tuple(item.hit for item in uses if isinstance(item.hit, RightHit)),
                tuple(item.hit for item in uses if isinstance(item.hit, Extent)),
            )
            examples += [item.example for item in uses if item.example]
        for cause, names in unused.items():
            notes.count(f'on "{self._text}" cannot be used ({cause})', names)
        return CorrectedSentence(self._adapted(examples, notes), judged_hits)

    def _adapted(self, examples: list[Example], notes: Notes) -> EncodedSentence:
        if not self._grounder.follows_tracks:
            notes.say("this model takes no evidence, so verdicts change only their own hits")
            return self._sentence
        return replace(self._sentence, adapter=fit(examples)) if examples else self._sentence

    def _use_in_video(
        self, verdicts: list[Verdict], chosen: set[str], unused: dict[str, list[str]]
    ) -> list[_VerdictUse]:
        wrong = [v for v in verdicts if not v.label.span_s and len(v.label.boxes)]
        video, uses = None, []
        for verdict in sorted(verdicts, key=lambda v: (_time_of(v.label), v.digest)):
            label, is_example = verdict.label, verdict.digest in chosen
            avoided = wrong if label.span_s and not len(label.boxes) else []
            key = (verdict.digest, is_example, *(other.digest for other in avoided))
            if key not in self._uses:
                video = video or ScoredVideo(verdict.video.entry(), self._sentence, self._grounder)
                try:
                    self._uses[key] = _use(video, label, avoided, is_example)
                except InputError as error:
                    unused[str(error)].append(verdict.name)
                    continue
            uses.append(self._uses[key])
        return uses


def learn_sentences(
    texts: Sequence[str], encoded: Sequence[EncodedSentence], verdicts: Verdicts, grounder: Grounder
) -> tuple[list[EncodedSentence], JudgedByVideo]:
    """The sentences, each adapted to its own verdicts, and the hits that those settle."""
    pairs = list(zip(texts, encoded, strict=True))
    judged = {text: sentence for text, sentence in pairs if verdicts.on(text)}
    judged_hits = JudgedByVideo()
    for text, sentence in judged.items():
        learnt = Learner(text, sentence, grounder).learn(verdicts.on(text), verdicts.notes)
        judged[text] = learnt.sentence
        for content_hash, own in learnt.judged.items():
            judged_hits.setdefault(content_hash, {})[text] = own
    return [judged.get(text, sentence) for text, sentence in pairs], judged_hits


def _use(video: ScoredVideo, label: Label, avoided: list[Verdict], is_example: bool) -> _VerdictUse:
    extent, is_right = extent_of(label, video.facts), label.span_s is not None
    if extent.start_s >= extent.end_s:
        raise InputError("its time is not within its video")
    lacks_boxes = is_right and not len(extent.keys)
    parts = []
    if is_example or lacks_boxes:
        others = [extent_of(verdict.label, video.facts) for verdict in avoided]
        parts = video.labelled(extent, others, is_right=is_right)
    examples = [part.example for part in parts if is_example]
    # It is by its best part that a long stretch is found, rightly or not.
    example = max(examples, key=lambda example: example.logit, default=None)
    if not is_right:
        return _VerdictUse(extent, example)
    if lacks_boxes and parts:
        keys = np.concatenate([part.keys for part in parts])
        extent = replace(extent, keys=keys[np.unique(keys[:, 0], return_index=True)[1]])
    if not len(extent.keys) or (tube := video.tube(extent)) is None:
        raise InputError("nothing was recorded at its time")
    watched_s = min(label.range_s[0], extent.start_s), max(label.range_s[1], extent.end_s)
    return _VerdictUse(RightHit(tube, watched_s), example)


def _time_of(label: Label) -> tuple[float, float]:
    return label.span_s or label.range_s


def _chosen(verdicts: Sequence[Verdict]) -> set[str]:
    """The digests of those to learn from. One more verdict changes the choice by at most one."""
    kinds = ([v.digest for v in verdicts if bool(v.label.span_s) is kind] for kind in (True, False))
    return {digest for digests in kinds for digest in sorted(digests)[:_MOST_EXAMPLES]}
