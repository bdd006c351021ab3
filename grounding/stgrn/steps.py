"""The CPU's part of asking a window some sentences: all that comes before and after STGRN."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.engines.base import Arrays
from grounding.language.vocabulary import Vocabulary
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence import training_free
from grounding.stgrn.evidence.encoding import EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.matching import best_case, compute_evidence
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import TimeRange
from grounding.stgrn.grounder import in_batches, read_scores, sentence_inputs
from grounding.stgrn.inputs import stack, window_inputs
from grounding.stgrn.score_head import added_weights
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.selection import Selector, track_tube
from grounding.stgrn.tubes.values import Scores, Tube

SENTENCES_A_CALL = 64


@dataclass(frozen=True, slots=True)
class Prepared:
    """What the evidence says of a batch of sentences."""

    hopeless: list[Tube | None]  # for each, its rank-1 tube if it cannot be found in this window
    priors: list[Scores | None]  # for each of the others, the training-free answer if it has one


class Asker:
    def __init__(self, config: ModelConfig | None, limits: TubeLimits) -> None:
        """`config` is STGRN's, or None where the training-free answer is final."""
        self._config, self._limits = config, limits
        self._vocabulary = Vocabulary(config.vocabulary if config else ())
        self._has_evidence = config is None or config.evidence

    def window_inputs(self, graph: Graph) -> Arrays:
        return stack([window_inputs(graph, self._config)]) if self._config else {}

    def prepare(
        self, graph: Graph, sentences: Sequence[EncodedSentence], range_s: TimeRange
    ) -> tuple[Prepared, list[Arrays]]:
        """Also gives STGRN's inputs, in batches, for the sentences that may be found."""
        matcher = Matcher(graph, sentences)
        hopeless = [self._hopeless(matcher, sentence, range_s) for sentence in sentences]
        rest = [s for s, tube in zip(sentences, hopeless, strict=True) if tube is None]
        if self._config is None:
            evidence = (compute_evidence(matcher, sentence) for sentence in rest)
            return Prepared(hopeless, [training_free.score(graph, e) for e in evidence]), []
        items = [sentence_inputs(matcher, s, self._config, self._vocabulary) for s in rest]
        return Prepared(hopeless, [item.prior for item in items]), in_batches(items)

    def select(
        self,
        graph: Graph,
        prepared: Prepared,
        predicted: Sequence[Arrays],
        range_s: TimeRange,
        is_only: bool,
    ) -> list[list[Tube]]:
        """Each sentence's tubes, best first. `is_only` is the window's."""
        config, limits, priors = self._config, self._limits, prepared.priors
        scores = read_scores(predicted, priors, config) if config else list(filter(None, priors))
        found = []
        if scores:
            selector = Selector(graph, range_s=range_s, follow_tracks=self._has_evidence)
            most = limits.per_window(is_only=is_only)
            found = [selector.tubes(s, most=most, least_score=limits.least_score) for s in scores]
        return [[tube] if tube else found.pop(0) for tube in prepared.hopeless]

    def _hopeless(
        self, matcher: Matcher, sentence: EncodedSentence, range_s: TimeRange
    ) -> Tube | None:
        if self._config and added_weights(self._config.score_heads, sentence):
            return None  # a head can raise the score above the evidence's best case
        bound = best_case(matcher, sentence) if self._has_evidence else None
        if bound is None or bound[0].max() >= self._limits.hopeless_below:
            return None
        graph, (scores, identity) = matcher.graph, bound
        track = graph.tracks.ids.flat[
            (np.log(track_mean(graph, scores) + 1e-30) + identity).argmax()
        ]
        return track_tube(graph, int(track), scores, range_s)
