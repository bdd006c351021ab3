"""The steps around the network: from evidence to its inputs, and from its outputs to tubes.

They know nothing of who calls them: `Grounder` in one process, or a job's link and select actors.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.engines.base import Arrays
from grounding.geometry import logit, sigmoid
from grounding.language.vocabulary import Vocabulary
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence import occurrences
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.matching import best_case, compute_evidence
from grounding.stgrn.evidence.phrases import track_mean
from grounding.stgrn.evidence.scorer import Scorer, shipped_scorer
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import TimeRange
from grounding.stgrn.inputs import evidence_inputs, stack, window_inputs, word_inputs
from grounding.stgrn.score_head import head_adapter
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.selection import Selector, track_tube
from grounding.stgrn.tubes.spans import anchors
from grounding.stgrn.tubes.values import Scores, Tube

SENTENCE_BATCH = 8  # in one call of the network


@dataclass(frozen=True, slots=True)
class Prepared:
    """What the evidence says of a batch of sentences."""

    hopeless: list[Tube | None]  # for each, its rank-1 tube if it cannot be found in this window
    priors: list[Scores | None]  # for each of the others, the evidence's own answer if it has one


class WindowSteps:
    def __init__(self, config: ModelConfig | None, scorer: Scorer | None = None) -> None:
        """`config` is STGRN's, or None where the training-free answer is final."""
        self._config, self._vocabulary = config, Vocabulary(config.vocabulary if config else ())
        self.has_evidence = config is None or config.evidence
        self._scorer = scorer or shipped_scorer(training_free=config is None)

    def window_inputs(self, graph: Graph) -> Arrays:
        return stack([window_inputs(graph, self._config)]) if self._config else {}

    def prepare(
        self,
        graph: Graph,
        sentences: Sequence[EncodedSentence],
        range_s: TimeRange,
        hopeless_below: float,
    ) -> tuple[Prepared, list[Arrays]]:
        """Also gives STGRN's inputs, in batches, for the sentences that can reach that score."""
        matcher = Matcher(graph, sentences)
        hopeless = [self._hopeless(matcher, s, range_s, hopeless_below) for s in sentences]
        rest = [s for s, tube in zip(sentences, hopeless, strict=True) if tube is None]
        if self._config is None:
            evidence = (compute_evidence(matcher, sentence, self._scorer) for sentence in rest)
            return Prepared(hopeless, [occurrences.score(graph, e) for e in evidence]), []
        items = [
            sentence_inputs(matcher, s, self._config, self._vocabulary, self._scorer) for s in rest
        ]
        return Prepared(hopeless, [item.prior for item in items]), _in_batches(items)

    def scores(self, prepared: Prepared, predicted: Sequence[Arrays]) -> list[Scores]:
        """Of each sentence that is not hopeless."""
        if self._config is None:
            return list(filter(None, prepared.priors))
        return _read_scores(predicted, prepared.priors, self._config)

    def select(
        self,
        graph: Graph,
        prepared: Prepared,
        predicted: Sequence[Arrays],
        range_s: TimeRange,
        limits: TubeLimits,
        *,
        is_only: bool,
    ) -> list[list[Tube]]:
        """Each sentence's tubes, best first. `is_only` is the window's."""
        found = []
        if scores := self.scores(prepared, predicted):
            selector = Selector(graph, range_s=range_s, follow_tracks=self.has_evidence)
            most = limits.per_window(is_only=is_only)
            found = [selector.tubes(s, most=most, least_score=limits.least_score) for s in scores]
        return [[tube] if tube else found.pop(0) for tube in prepared.hopeless]

    def _hopeless(
        self, matcher: Matcher, sentence: EncodedSentence, range_s: TimeRange, below: float
    ) -> Tube | None:
        if self._config and head_adapter(self._config.score_heads, sentence):
            return None  # a head can raise the score above the evidence's best case
        if not (self.has_evidence and below):
            return None
        graph, scores = matcher.graph, best_case(matcher, sentence, self._scorer)
        if self._config and self._config.calibration:
            scores = sigmoid(self._config.calibrated(logit(scores)))
        if scores.max() >= below:
            return None
        track = graph.tracks.ids.flat[track_mean(graph, scores).argmax()]
        return track_tube(graph, int(track), scores, range_s)


@dataclass(frozen=True, slots=True)
class SentenceInputs:
    arrays: Arrays
    prior: Scores | None


def sentence_inputs(
    matcher: Matcher,
    encoded: EncodedSentence,
    config: ModelConfig,
    vocabulary: Vocabulary,
    scorer: Scorer | None = None,
) -> SentenceInputs:
    arrays = word_inputs(vocabulary.encode(encoded.parse), encoded)
    if not config.evidence:
        return SentenceInputs(arrays, None)
    scorer = scorer or shipped_scorer(training_free=False)
    graph, evidence = matcher.graph, compute_evidence(matcher, encoded, scorer)
    prior = occurrences.score(graph, evidence, config.clip_widths)
    arrays |= evidence_inputs(graph, encoded, evidence, prior, config)
    # Only now, so that calibration and score heads change none of STGRN's inputs.
    prior = replace(prior, presence=config.calibrated(prior.presence))
    if adapter := head_adapter(config.score_heads, encoded):
        prior = replace(prior, presence=prior.presence + adapter.logits(graph))
    return SentenceInputs(arrays, prior)


def _in_batches(items: Sequence[SentenceInputs]) -> list[Arrays]:
    starts = range(0, len(items), SENTENCE_BATCH)
    return [stack([item.arrays for item in items[n : n + SENTENCE_BATCH]]) for n in starts]


def _read_scores(
    predicted: Sequence[Arrays], priors: Sequence[Scores | None], config: ModelConfig
) -> list[Scores]:
    """From STGRN's outputs for each batch, and the `prior` of each sentence in them."""
    scores = []
    for number, prior in enumerate(priors):
        batch, row = divmod(number, SENTENCE_BATCH)
        outputs = {name: values[row] for name, values in predicted[batch].items()}
        clip_logits, region_logits = outputs["clip_logits"], outputs["region_logits"]
        ends = np.asarray(anchors(len(region_logits), config.clip_widths) - outputs["offsets"])
        own = Scores(
            clip_logits, ends, region_logits, region_logits, greedy=config.selection == "greedy"
        )
        if prior:  # the graph says which region and when, and the parts say how likely that is
            own = replace(own, presence=prior.presence, logic=prior.logic, parts=prior.parts)
        scores.append(own)
    return scores
