"""The query path of one video: windows are retrieved, grounded, and refined into hits.

A job and `ground()` retrieve every window, with `answer_video`. A search retrieves the likeliest,
and gives them to the same `Answer`.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from grounding.regions import Regions
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.graph.linking import link
from grounding.stgrn.graph.windows import WHOLE_VIDEO, TimeRange, Window, cut_windows
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import Joiner, TubeLimits
from grounding.stgrn.tubes.judged import Extent, JudgedHits
from grounding.stgrn.tubes.values import Tube

_SENTENCES_A_BATCH = 64  # one matrix product matches all their texts

Batch = dict[int, tuple[Extent, ...]]  # the numbers of some sentences, each with its wrong hits


@dataclass(frozen=True, slots=True)
class VideoQuery:
    """What is particular to one sentence in one video."""

    range_s: TimeRange = WHOLE_VIDEO
    judged: JudgedHits = field(default_factory=JudgedHits)


class WindowRequest(NamedTuple):
    window: Window
    batches: list[Batch]


# Gives the tubes of each sentence of each request, in order. It may read ahead.
GroundWindows = Callable[[Iterable[WindowRequest]], Iterable[list[Tube]]]


class Answer:
    """One query's hits in one video, from whichever of its windows have been grounded."""

    def __init__(self, query: VideoQuery, limits: TubeLimits) -> None:
        self._query, self._limits, self._joiner = query, limits, Joiner(limits)

    def add(self, tubes: list[Tube], next_start_s: float) -> None:
        """Take a window's tubes. Windows come in the order of time."""
        self._joiner.add(tubes, next_start_s)

    def tubes(self) -> list[Tube]:
        """The model's own, best first."""
        return self._joiner.finish()

    def hits(self) -> list[Tube]:
        """Those tubes as the verdicts leave them, best first."""
        return self._query.judged.refine(self.tubes(), self._query.range_s, self._limits)


def answer_video(
    chunks: Iterable[Regions],
    queries: Mapping[int, VideoQuery],
    ground: GroundWindows,
    limits: TubeLimits,
) -> dict[int, list[Tube]]:
    """Each query's hits; none if its range holds no frame, or if verdicts leave none."""
    by_range: dict[TimeRange, list[int]] = defaultdict(list)
    for number, query in queries.items():
        by_range[query.range_s].append(number)
    answers = {number: Answer(query, limits) for number, query in queries.items()}
    waiting: deque[tuple[Answer, float]] = deque()

    def requests() -> Iterator[WindowRequest]:
        for window in cut_windows(chunks, by_range):
            numbers = by_range[window.range_s]
            waiting.extend((answers[number], window.next_start_s) for number in numbers)
            batches = [
                {n: queries[n].judged.wrong for n in numbers[first : first + _SENTENCES_A_BATCH]}
                for first in range(0, len(numbers), _SENTENCES_A_BATCH)
            ]
            yield WindowRequest(window, batches)

    for tubes in ground(requests()):
        answer, next_start_s = waiting.popleft()
        answer.add(tubes, next_start_s)
    return {number: answer.hits() for number, answer in answers.items()}


def answer_in_process(
    chunks: Iterable[Regions],
    sentences: Sequence[EncodedSentence],
    grounder: Grounder,
    limits: TubeLimits,
    queries: Sequence[VideoQuery] | None = None,
) -> list[list[Tube]]:
    """Each sentence's hits. By default, each is asked of the whole video with no verdicts."""

    def ground(requests: Iterable[WindowRequest]) -> Iterator[list[Tube]]:
        for window, batches in requests:
            asked = (sentences_of(batch, sentences) for batch in batches)
            yield from grounder.tubes(window, link(window.regions), asked, limits)

    numbered = dict(enumerate(queries or [VideoQuery()] * len(sentences)))
    return list(answer_video(chunks, numbered, ground, limits).values())


def sentences_of(batch: Batch, sentences: Sequence[EncodedSentence]) -> list[EncodedSentence]:
    return [replace(sentences[number], ruled_out=wrong) for number, wrong in batch.items()]
