"""The tube that decides whether a sentence is found in one indexed video, or at one time in it."""

from collections.abc import Iterable
from dataclasses import dataclass

from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo
from grounding.io.times import clock
from grounding.query.searcher import Searcher
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import ROUNDING_S
from grounding.stgrn.tubes.values import Tube


@dataclass(frozen=True, slots=True)
class Examination:
    video: CatalogueVideo
    at_s: float | None  # None for the whole video
    threshold: float
    tube: Tube | None  # the best there, found or not
    elsewhere: Tube | None = None  # if it is not found at that time, the best that is at another
    ruled_out_s: tuple[tuple[float, float], ...] = ()  # the spans of wrong verdicts there

    @property
    def is_found(self) -> bool:
        return self.tube is not None and self.tube.score >= self.threshold


def examine(
    searcher: Searcher, sentence: str, video: CatalogueVideo, at_s: float | None, threshold: float
) -> Examination:
    """A miss is grounded again with a threshold of 0, which gives it an exact tube and parts.

    A hit is not, since it would then be joined to any faint tube that continues it.
    """
    time_s = None if at_s is None else _within(video, at_s)

    def is_there(start_s: float, end_s: float) -> bool:
        return time_s is None or start_s <= time_s + ROUNDING_S < end_s

    def best_there(tubes: Iterable[Tube]) -> Tube | None:
        return next((tube for tube in tubes if is_there(tube.start_s, tube.end_s)), None)

    hits, judged = searcher.hits_in(sentence, video, TubeLimits(None, threshold))
    found = [tube for tube in hits if tube.score >= threshold]
    wrong = tuple((e.start_s, e.end_s) for e in judged.wrong if is_there(e.start_s, e.end_s))
    if tube := best_there(found):
        return Examination(video, at_s, threshold, tube, None, wrong)
    # The very best may be at another time, or be one that a verdict rules out.
    limits = TubeLimits(1 if time_s is None and not judged.wrong else None, threshold=0)
    faint, _ = searcher.hits_in(sentence, video, limits, near_s=time_s)
    return Examination(video, at_s, threshold, best_there(faint), next(iter(found), None), wrong)


def _within(video: CatalogueVideo, at_s: float) -> float:
    """The end, as it is printed to a tenth of a second, stands for the last frame."""
    duration_s = video.facts.duration_s
    if at_s > max(duration_s, round(duration_s, 1)):
        raise InputError(
            f"{clock(at_s)} is outside {video.id}, which ends at {clock(duration_s)}. Count the "
            "time from the video's start."
        )
    return min(at_s, duration_s - 2 * ROUNDING_S)
