"""The path of one video's regions through windows to tubes, whoever runs the stages."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from grounding.bundles.loading import Grounder
from grounding.regions import Regions
from grounding.stgrn.evidence.encoding import EncodedSentence
from grounding.stgrn.graph.linking import Graph, link
from grounding.stgrn.graph.windows import TimeRange, Window, cut_windows
from grounding.stgrn.grounder import Trained
from grounding.stgrn.steps import SENTENCES_A_CALL, Asker
from grounding.stgrn.tubes.joining import Joiner, TubeLimits
from grounding.stgrn.tubes.judged import Pins
from grounding.stgrn.tubes.values import Tube

Question = tuple[Window, list[list[int]]]  # a window, and the numbers of its queries in batches
# Gives the tubes of each query of each question, in order. It may read ahead, to keep actors busy.
WindowSearch = Callable[[Iterable[Question]], Iterable[list[Tube]]]


def search_video(
    chunks: Iterable[Regions],
    ranges: Mapping[int, TimeRange],
    search_windows: WindowSearch,
    limits: TubeLimits,
    pins: Mapping[int, Pins] | None = None,
) -> dict[int, list[Tube]]:
    """Each query's tubes, best first; none if its range holds no frame, or verdicts leave none."""
    groups: dict[TimeRange, list[int]] = defaultdict(list)
    for query, range_s in ranges.items():
        groups[range_s].append(query)
    joiners = {query: Joiner(limits) for query in ranges}
    asked: deque[tuple[int, float]] = deque()

    def questions() -> Iterator[Question]:
        for window in cut_windows(chunks, groups):
            queries = groups[window.range_s]
            asked.extend((query, window.next_start_s) for query in queries)
            starts = range(0, len(queries), SENTENCES_A_CALL)
            yield window, [queries[first : first + SENTENCES_A_CALL] for first in starts]

    for tubes in search_windows(questions()):
        query, next_start_s = asked.popleft()
        joiners[query].add(tubes, next_start_s)
    found = {query: joiner.finish() for query, joiner in joiners.items()}
    return found | {q: own.applied(found[q], ranges[q], limits) for q, own in (pins or {}).items()}


def in_process(
    grounder: Grounder, encoded: Sequence[EncodedSentence], limits: TubeLimits
) -> WindowSearch:
    ask = GraphAsker(grounder, limits)

    def search_windows(questions: Iterable[Question]) -> Iterator[list[Tube]]:
        for window, batches in questions:
            sentences = ([encoded[number] for number in batch] for batch in batches)
            yield from ask(window, link(window.regions), sentences)

    return search_windows


class GraphAsker:
    """The evidence, STGRN and selection, one after another in this process."""

    def __init__(self, grounder: Grounder, limits: TubeLimits) -> None:
        self._stgrn = grounder if isinstance(grounder, Trained) else None
        self._asker = Asker(self._stgrn.config if self._stgrn else None, limits)

    def __call__(
        self, window: Window, graph: Graph, batches: Iterable[Sequence[EncodedSentence]]
    ) -> Iterator[list[Tube]]:
        stgrn, asker, inputs = self._stgrn, self._asker, None
        for batch in batches:
            prepared, arrays = asker.prepare(graph, batch, window.range_s)
            predicted = []
            if stgrn and arrays:  # or else no sentence has a chance here
                if inputs is None:
                    labels = stgrn.label(inputs := asker.window_inputs(graph))
                predicted = stgrn.predict(inputs, labels, arrays)
            yield from asker.select(graph, prepared, predicted, window.range_s, window.is_only)
