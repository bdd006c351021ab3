"""A job's queries, and which of them each video is asked."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from grounding.errors import InputError
from grounding.jobs.spec import JobSpec
from grounding.query.queries import Query, read_queries
from grounding.video.finding import VideoFile
from grounding.video.names import VideoNames

MAX_QUERIES_OF_A_VIDEO = 5_000


def queries_of(spec: JobSpec) -> list[Query]:
    sentences = [query.model_dump() for query in spec.sentences]
    return [] if spec.index_only else read_queries(sentences, spec.queries)


@dataclass(frozen=True, slots=True, eq=False)
class _QueryChain:
    """A chain of lists of queries. The videos of a folder share one, however many they are."""

    numbers: list[int]
    count: int  # in the whole chain
    rest: "_QueryChain | None" = None


class Assignment:
    """The numbers of the queries that each video is asked."""

    def __init__(self, queries: Sequence[Query], names: VideoNames) -> None:
        by_name: dict[str | None, list[int]] = defaultdict(list)
        for number, query in enumerate(queries):
            by_name[query.video].append(number)
        self._everywhere = _chained(by_name[None], None)
        self._own: dict[str, _QueryChain] = {}
        for name, numbers in by_name.items():
            if name is None:
                continue
            longer: dict[_QueryChain, _QueryChain] = {}
            for video_id in names.matching(name, queries[numbers[0]].where):
                before = self._own.get(video_id, self._everywhere)
                if before not in longer:
                    longer[before] = _chained(numbers, before, video_id)
                self._own[video_id] = longer[before]

    def asks(self, video: VideoFile) -> bool:
        return self.count(video) > 0

    def count(self, video: VideoFile) -> int:
        return self._own.get(video.id, self._everywhere).count

    def of(self, video: VideoFile) -> list[int]:
        numbers = []
        chain: _QueryChain | None = self._own.get(video.id, self._everywhere)
        while chain:
            numbers += chain.numbers
            chain = chain.rest
        return sorted(numbers)


def _chained(
    numbers: list[int], before: _QueryChain | None, video_id: str | None = None
) -> _QueryChain:
    count = len(numbers) + (before.count if before else 0)
    if count > MAX_QUERIES_OF_A_VIDEO:
        which = f" ({video_id})" if video_id else ""
        raise InputError(
            f"{count:,} queries are asked of one video{which}; the limit is "
            f"{MAX_QUERIES_OF_A_VIDEO:,}. Split them over several jobs that share an --index."
        )
    return _QueryChain(numbers, count, before)
