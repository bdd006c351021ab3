"""The path of one video's regions through windows to tubes, whoever runs the stages."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence

from grounding.bundles.loading import Grounder
from grounding.evidence.encoding import EncodedSentence
from grounding.graph.linking import Graph, link
from grounding.graph.windows import TimeRange, Window, WindowCutter
from grounding.regions.values import Regions
from grounding.tubes.joining import Joiner, TubeLimits
from grounding.tubes.selection import Selector
from grounding.tubes.values import Scores, Tube

# Links a window, grounds the queries with these numbers in it, and gives each one's tubes.
WindowSearch = Callable[[Window, list[int]], Iterable[list[Tube]]]


def search_video(
    chunks: Iterable[Regions],
    ranges: Mapping[int, TimeRange],
    search_window: WindowSearch,
    limits: TubeLimits,
) -> dict[int, list[Tube]]:
    """Each query's tubes, best first; none if its range holds no frame."""
    groups: dict[TimeRange, list[int]] = defaultdict(list)
    for query, range_s in ranges.items():
        groups[range_s].append(query)
    cutters = [WindowCutter(range_s) for range_s in groups]
    joiners = {query: Joiner(limits) for query in ranges}

    def search(windows: Iterable[Window]) -> None:
        for window in windows:
            queries = groups[window.range_s]
            for query, tubes in zip(queries, search_window(window, queries), strict=True):
                joiners[query].add(tubes, window.next_start_s)

    for regions in chunks:
        search(window for cutter in cutters for window in cutter.feed(regions))
    search(window for cutter in cutters for window in cutter.finish())
    return {query: joiner.finish() for query, joiner in joiners.items()}


def select(
    graph: Graph,
    scores: Sequence[Scores],
    range_s: TimeRange,
    limits: TubeLimits,
    *,
    follow_tracks: bool,
) -> list[list[Tube]]:
    selector = Selector(graph, range_s=range_s, follow_tracks=follow_tracks)
    return [
        selector.tubes(s, most=limits.per_window, least_score=limits.least_score) for s in scores
    ]


def in_process(
    grounder: Grounder, encoded: Sequence[EncodedSentence], limits: TubeLimits
) -> WindowSearch:
    def search_window(window: Window, queries: list[int]) -> list[list[Tube]]:
        graph = link(window.regions)
        scores = grounder.score(graph, [encoded[query] for query in queries])
        return select(graph, scores, window.range_s, limits, follow_tracks=grounder.follows_tracks)

    return search_window
