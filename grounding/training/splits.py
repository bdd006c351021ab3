"""Labelled clips dealt into folds, so that no footage is both learned from and judged on."""

import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from grounding.training.footage import LabelledClip

FOLDS = 5
_MANY_CLIPS = 200  # from here on one fold is enough to validate on; below it, two are held out
log = logging.getLogger(__name__)


def stretches(clips: Sequence[LabelledClip]) -> NDArray[np.int64]:
    """A number for each clip. Those that overlap in one video have the same."""
    numbers, number, video, end_s = np.zeros(len(clips), np.int64), -1, None, 0.0
    for place, clip in sorted(enumerate(clips), key=lambda pair: (pair[1].video, pair[1].range_s)):
        if clip.video != video or clip.range_s[0] >= end_s:
            number, video, end_s = number + 1, clip.video, 0.0
        numbers[place], end_s = number, max(end_s, clip.range_s[1])
    return numbers


def deal(clips: Sequence[LabelledClip], seed: int) -> NDArray[np.int64]:
    """Each clip's fold: by video, or by stretch of time where there are fewer videos than folds.

    Every fold gets its share of the videos that have a yes, and of those that have a no.
    """
    videos = np.unique([clip.video for clip in clips], return_inverse=True)[1]
    groups = videos if videos.max() + 1 >= FOLDS else stretches(clips)
    answers: dict[int, set[bool]] = defaultdict(set)
    for group, clip in zip(groups.tolist(), clips, strict=True):
        answers[group] |= {label.span_s is None for label in clip.labels}
    shuffled = np.random.default_rng(seed).permutation(len(answers)).tolist()
    order = sorted(shuffled, key=lambda group: sorted(answers[group]))
    return (np.argsort(order) % FOLDS)[groups]


def hold_out(
    clips: Sequence[LabelledClip], seed: int
) -> tuple[list[LabelledClip], list[LabelledClip]]:
    """Those to train on, and those to validate on."""
    is_held = np.isin(deal(clips, seed), (1,) if len(clips) >= _MANY_CLIPS else (1, 3))
    pairs = list(zip(clips, is_held, strict=True))
    return [clip for clip, held in pairs if not held], [clip for clip, held in pairs if held]


def warn_of_shared(train: Sequence[LabelledClip], validation: Sequence[LabelledClip]) -> None:
    seen = {clip.video for clip in train}
    if shared := {clip.video: clip.labels[0].video for clip in validation if clip.video in seen}:
        log.warning(
            'training and validation share %d videos, such as "%s", so validation can show a gain '
            "that other videos will not have",
            len(shared),
            next(iter(shared.values())),
        )
