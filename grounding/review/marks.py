"""A hit as the page knows it, and the label that a mark on it becomes."""

import hashlib
import json
import math
from typing import Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from grounding.errors import InputError
from grounding.labels.reading import Label, default_group
from grounding.labels.store import ID_PREFIX
from grounding.results.hits import Hit
from grounding.results.pictures import CORNERS

KeyBox = tuple[float, float, float, float, float]  # time_s, x1, y1, x2, y2, in pixels

CONTEXT_S = 2.0  # the page plays this much on either side of a hit
_ROUNDING_S = 0.002  # of a sum of times that are given to the millisecond


class PageHit(BaseModel):
    """What tells one hit from another. Its rank and score may change between searches."""

    model_config = ConfigDict(allow_inf_nan=False)

    video_id: str
    content_hash: str
    sentence: str
    start_s: float = Field(ge=0)
    end_s: float
    boxes: list[KeyBox] = Field(min_length=1, fail_fast=True)
    # Of a hit that a saved verdict has made, which may differ from the hit that was marked.
    verdict_id: str | None = Field(default=None, pattern=f"^{ID_PREFIX}")

    @classmethod
    def of(cls, hit: Hit, sentence: str) -> Self:
        return cls(
            video_id=hit["video_id"],
            content_hash=hit["content_hash"],
            sentence=sentence,
            start_s=round(hit["start_s"], 3),
            end_s=round(hit["end_s"], 3),
            boxes=[
                (round(box["time_s"], 3), x1, y1, x2, y2)
                for box in hit["boxes"]
                for x1, y1, x2, y2 in [[round(box[name], 1) for name in CORNERS]]
            ],
        )

    def as_marked(self, verdict: Label) -> Self:
        """The hit that this right verdict was given on, with its own span and boxes.

        A search gives only the mended span, so mending that again would lose the rest.
        """
        assert verdict.span_s
        (first_s, last_s), (start_s, end_s) = verdict.span_s, verdict.range_s
        times_s = verdict.boxes[:, 0].tolist()
        step_s = max(np.diff(times_s), default=math.inf) + _ROUNDING_S
        # What was watched reaches past the span's context only where the hit did.
        if start_s > first_s - CONTEXT_S - _ROUNDING_S:
            start_s = first_s if abs(times_s[0] - first_s) < step_s / 2 else times_s[0]
        if end_s < last_s + CONTEXT_S + _ROUNDING_S:
            is_whole = 0 < last_s - times_s[-1] < step_s
            end_s = last_s if is_whole else min(round(times_s[-1] + step_s - _ROUNDING_S, 3), end_s)
        boxes = list(map(tuple, verdict.boxes.tolist()))
        own = {"start_s": start_s, "end_s": end_s, "boxes": boxes, "verdict_id": verdict.id}
        return self.model_copy(update=own)

    @property
    def label_id(self) -> str:
        """It goes by the content, so a renamed video keeps its marks and copies share them."""
        return self.verdict_id or self.id_by(self.content_hash)

    @property
    def id(self) -> str:
        return f"{self.label_id}-{hashlib.sha256(self.video_id.encode()).hexdigest()[:8]}"

    def id_by(self, video: str) -> str:
        middle = self.boxes[(len(self.boxes) - 1) // 2]
        key = json.dumps([self.sentence, video, self.start_s, self.end_s, middle])
        return ID_PREFIX + hashlib.sha256(key.encode()).hexdigest()[:16]


class Mark(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")

    answer: Literal["right", "wrong"]
    span_s: tuple[float, float] | None = None  # of a right hit, if it was mended


def label_of(hit: PageHit, mark: Mark, video: str, duration_s: float) -> Label:
    """It speaks only of the time that was played: the rest of the video was not watched.

    It keeps the boxes that a mended span leaves out, so that the span can be widened again.
    """
    if not hit.sentence.strip():
        raise InputError("a label needs a sentence, and this search has none.")
    if not hit.start_s < min(hit.end_s, duration_s):
        raise InputError("the hit must end after it starts, and lie in its video.")
    if any(x2 < x1 or y2 < y1 for _, x1, y1, x2, y2 in hit.boxes):
        raise InputError("each box must be [time_s, x1, y1, x2, y2] with x1 <= x2 and y1 <= y2.")
    span_s, start_s, end_s = None, hit.start_s, hit.end_s
    if mark.answer == "right":
        first_s, last_s = mark.span_s or (start_s, end_s)
        span_s = first_s, last_s = round(max(first_s, 0), 3), round(min(last_s, duration_s), 3)
        if not first_s < last_s:
            raise InputError("the span must end after it starts.")
        if not (first_s < end_s and last_s > start_s):
            raise InputError("the span must overlap the hit, which has no boxes elsewhere.")
        start_s = max(min(start_s, first_s - CONTEXT_S), 0)
        end_s = min(max(end_s, last_s + CONTEXT_S), duration_s)
    return Label(
        id=hit.label_id,
        group=default_group(hit.sentence) if span_s else "absent",
        sentence=hit.sentence,
        video=video,
        range_s=(round(start_s, 3), round(end_s, 3)),
        span_s=span_s,
        boxes=np.array(hit.boxes, float),
        content_hash=hit.content_hash,
    )


def mark_of(label: Label) -> Mark:
    return Mark(answer="right" if label.span_s else "wrong", span_s=label.span_s)
