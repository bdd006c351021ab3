"""From the regions of unlabelled videos to clips with sentences and answers."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from grounding.language.reading import read_sentence
from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.encoding import TextEncoders, encode_sentences
from grounding.stgrn.graph.linking import link
from grounding.stgrn.graph.windows import WINDOW_FRAMES
from grounding.training.unlabelled.statements import describe
from grounding.training.unlabelled.teacher import ACTIONS, taught_things
from grounding.training.unlabelled.tracks import named_tracks
from grounding.training.unlabelled.values import Clip


def described_clips(
    videos: Iterable[tuple[Regions, Regions]], encoders: TextEncoders, *, is_taught: bool
) -> tuple[list[Clip], dict[str, EncodedSentence]]:
    """A clip for each shot. A video is its regions as the student and as the teacher sees them.

    Sentences come from the teacher's tracks. So do their answers, unless it `is_taught`: then the
    teacher is asked them, as a job would be.
    """
    shots = [pair for video in videos for pair in _shots(*video)]
    clips = [
        Clip(own, describe(named_tracks(link(other), own.times_s, encoders.phrases), own))
        for own, other in shots
    ]
    said = {text for clip in clips for text in _sentences(clip)}
    encoded = _encode(sorted(said.union(ACTIONS if is_taught else ())), encoders)
    if is_taught:
        for number, (own, other) in enumerate(shots):
            asked = {text: encoded[text] for text in (*_sentences(clips[number]), *ACTIONS)}
            clips[number] = Clip(own, taught_things(link(other), own, asked))
    return clips, encoded


def _shots(student: Regions, teacher: Regions) -> Iterator[tuple[Regions, Regions]]:
    starts = student.cuts | (np.arange(len(student)) % WINDOW_FRAMES == 0)
    for frames in np.split(np.arange(len(student)), np.flatnonzero(starts)[1:]):
        start_s, end_s = student.covers_s[frames[0], 0], student.covers_s[frames[-1], 1]
        same = np.flatnonzero((teacher.times_s >= start_s) & (teacher.times_s < end_s))
        if len(frames) > 1 and len(same):
            yield student[frames], teacher[same]


def _sentences(clip: Clip) -> list[str]:
    return sorted({said.sentence for thing in clip.things for said in thing.statements})


def _encode(texts: Sequence[str], encoders: TextEncoders) -> dict[str, EncodedSentence]:
    encoded = encode_sentences([read_sentence(text) for text in texts], encoders)
    return dict(zip(texts, encoded, strict=True))
