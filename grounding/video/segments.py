"""Cutting a long video's time into the segments that workers share."""

from collections.abc import Mapping
from dataclasses import dataclass

from grounding.video.values import Sampling

SEGMENT_S = 60.0  # by default


@dataclass(frozen=True, slots=True)
class Span:
    """A run of chunks."""

    first: int
    end: int | None  # None runs to the end of the video, wherever that proves to be

    def seconds(self, sampling: Sampling, duration_s: float) -> float:
        end_s = duration_s if self.end is None else self.end * sampling.chunk_s
        return max(end_s - self.first * sampling.chunk_s, 0.0)


def chunks_in_segment(segment_s: float, sampling: Sampling) -> int:
    return max(round(segment_s / sampling.chunk_s), 1)


def plan_spans(
    duration_s: float, segment_s: float, sampling: Sampling, done: Mapping[int, int | None]
) -> list[Span]:
    """What is left to do, given the first chunk and the end of each span that is `done`.

    A remainder of under half a segment joins the one before it.
    """
    size, spans = chunks_in_segment(segment_s, sampling), []
    first: int | None = 0
    while first is not None:
        if first in done:
            first = done[first]
            continue
        ends = [number for number in done if number > first]
        if ((end := (first // size + 1) * size) + size / 2) * sampling.chunk_s <= duration_s:
            ends.append(end)
        spans.append(Span(first, min(ends, default=None)))
        first = spans[-1].end
    return spans
