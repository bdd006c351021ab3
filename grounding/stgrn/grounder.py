"""A model that grounds sentences in a window, with all of the steps called in this process."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from grounding.engines.base import Arrays, Engine
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.scorer import Scorer
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import WHOLE_VIDEO, TimeRange, Window
from grounding.stgrn.steps import Prepared, WindowSteps
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.values import Scores, Tube


@dataclass(frozen=True, slots=True)
class StgrnEngines:
    """STGRN's two graphs. `label` and `predict` do nothing but call them."""

    config: ModelConfig
    relations: Engine
    stgrn: Engine

    def label(self, window: Arrays) -> Arrays:
        return self.relations.run(window, ("labels",))

    def predict(self, window: Arrays, labels: Arrays, batches: Sequence[Arrays]) -> list[Arrays]:
        return [self.stgrn.run(window | labels | batch) for batch in batches]


class Grounder:
    """With no engines, it gives the training-free answer."""

    def __init__(self, engines: StgrnEngines | None = None, scorer: Scorer | None = None) -> None:
        """`scorer` takes the place of the shipped one."""
        self.engines, self.config = engines, engines.config if engines else None
        self._steps = WindowSteps(self.config, scorer)
        self.follows_tracks = self._steps.has_evidence

    def tubes(
        self,
        window: Window,
        graph: Graph,
        batches: Iterable[Sequence[EncodedSentence]],
        limits: TubeLimits,
    ) -> Iterator[list[Tube]]:
        """The tubes of each sentence of each batch, best first."""
        range_s = window.range_s
        for prepared, predicted in self._predict(graph, batches, range_s, limits.hopeless_below):
            yield from self._steps.select(
                graph, prepared, predicted, range_s, limits, is_only=window.is_only
            )

    def score(self, graph: Graph, sentences: Sequence[EncodedSentence]) -> list[Scores]:
        """What tubes are selected from, for callers that compare it with labels."""
        ((prepared, predicted),) = self._predict(graph, [sentences], WHOLE_VIDEO, 0.0)
        return self._steps.scores(prepared, predicted)

    def _predict(
        self,
        graph: Graph,
        batches: Iterable[Sequence[EncodedSentence]],
        range_s: TimeRange,
        hopeless_below: float,
    ) -> Iterator[tuple[Prepared, list[Arrays]]]:
        @cache  # once a window, and only if some sentence has a chance in it
        def window_and_labels() -> tuple[Arrays, Arrays]:
            assert self.engines is not None
            inputs = self._steps.window_inputs(graph)
            return inputs, self.engines.label(inputs)

        for batch in batches:
            prepared, arrays = self._steps.prepare(graph, batch, range_s, hopeless_below)
            if self.engines and arrays:
                yield prepared, self.engines.predict(*window_and_labels(), arrays)
            else:
                yield prepared, []
