"""tIoU and vIoU of one answer, under each protocol in use."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from grounding.geometry import Floats, iou, span_iou
from grounding.labels.reading import Label, interpolate_boxes
from grounding.video.values import SAMPLE_FPS

SAME_THING_IOU = 0.3
_MOST_SAMPLES, _PLACES_COMPARED = 200, 9


class Protocol(StrEnum):
    KEY_FRAMES = "key-frames"  # tIoU times the mean box IoU at the labelled frames in both spans
    SAMPLED = "sampled"  # TubeDETR's: on the frames sampled at 5 a second, at most 200
    EVERY_FRAME = "every-frame"  # STCAT's: boxes are interpolated, and every frame counts


@dataclass(frozen=True, slots=True)
class PredictedTube:
    score: float
    found: bool
    span_s: tuple[float, float] | None
    boxes: Floats  # [keys, 5], as in `Label`


def overlaps(
    guess: PredictedTube | None, label: Label, protocol: Protocol, *, true_span: bool = False
) -> tuple[float, float]:
    """(tIoU, vIoU). With `true_span`, the guess's boxes are held out to the label's own span.

    The vIoU is NaN for a label that was given without boxes.
    """
    missed = 0.0 if len(label.boxes) or label.fps else np.nan
    if guess is None or guess.span_s is None or label.span_s is None:
        return 0.0, missed
    span_s = label.span_s if true_span else guess.span_s
    t_iou = float(span_iou(np.array(span_s), np.array(label.span_s)))
    if t_iou == 0 or not len(guess.boxes) or not len(label.boxes):
        return t_iou, missed
    if protocol is Protocol.KEY_FRAMES:
        shared_s = max(span_s[0], label.span_s[0]), min(span_s[1], label.span_s[1])
        keys = label.boxes[(label.boxes[:, 0] >= shared_s[0]) & (label.boxes[:, 0] < shared_s[1])]
        if not len(keys):
            keys = label.boxes[[np.abs(label.boxes[:, 0] - np.mean(shared_s)).argmin()]]
        return t_iou, t_iou * float(
            iou(interpolate_boxes(guess.boxes, keys[:, 0]), keys[:, 1:]).mean()
        )
    times_s = _frame_times(label, protocol)
    guessed, true = (
        (times_s >= start - 1e-6) & (times_s < end - 1e-6) for start, end in (span_s, label.span_s)
    )
    both = times_s[guessed & true]
    total = iou(interpolate_boxes(guess.boxes, both), label.boxes_at(both)).sum()
    return t_iou, float(total / max((guessed | true).sum(), 1))


def is_about(label: Label, guess: PredictedTube) -> bool:
    """Is the tube at the label's time, and on its boxes if it has any?"""
    if guess.span_s is None or not len(guess.boxes):
        return False
    start_s, end_s = label.span_s or label.range_s
    first_s, last_s = max(start_s, guess.span_s[0]), min(end_s, guess.span_s[1])
    if first_s >= last_s or not len(label.boxes):
        return first_s < last_s
    times_s = np.linspace(first_s, last_s, _PLACES_COMPARED)
    ious = iou(interpolate_boxes(guess.boxes, times_s), label.boxes_at(times_s))
    return bool(ious.mean() > SAME_THING_IOU)


def _frame_times(label: Label, protocol: Protocol) -> Floats:
    assert label.fps is not None
    frames = np.arange(*(round(time_s * label.fps) for time_s in label.range_s))
    if protocol is Protocol.SAMPLED:
        ticks = np.floor(frames * SAMPLE_FPS / label.fps)
        frames = frames[np.diff(ticks, prepend=-1) > 0]
        if len(frames) > _MOST_SAMPLES:
            frames = frames[np.arange(_MOST_SAMPLES) * len(frames) // _MOST_SAMPLES]
    return frames / label.fps
