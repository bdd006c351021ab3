"""The ground stage: STGRN scores some sentences against a graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grounding.engines.base import Arrays, Engine
from grounding.language.vocabulary import Vocabulary
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence import training_free
from grounding.stgrn.evidence.encoding import EncodedSentence
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.evidence.matching import compute_evidence
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.inputs import evidence_inputs, stack, window_inputs, word_inputs
from grounding.stgrn.score_head import added_logits, added_weights
from grounding.stgrn.tubes.spans import anchors
from grounding.stgrn.tubes.values import Scores

SENTENCE_BATCH = 8


@dataclass(frozen=True, slots=True)
class SentenceInputs:
    arrays: Arrays
    prior: Scores | None


def sentence_inputs(
    matcher: Matcher, encoded: EncodedSentence, config: ModelConfig, vocabulary: Vocabulary
) -> SentenceInputs:
    arrays = word_inputs(vocabulary.encode(encoded.parse), encoded)
    if not config.evidence:
        return SentenceInputs(arrays, None)
    graph, evidence = matcher.graph, compute_evidence(matcher, encoded)
    prior = training_free.score(graph, evidence, config.clip_widths)
    arrays |= evidence_inputs(graph, encoded, evidence, prior, config)
    # Only now, so that a score head changes none of STGRN's inputs.
    if graph.views and (weights := added_weights(config.score_heads, encoded)):
        added = added_logits(weights, graph.views, evidence.terms)
        prior = replace(prior, presence=prior.presence + added)
    return SentenceInputs(arrays, prior)


def in_batches(items: Sequence[SentenceInputs]) -> list[Arrays]:
    starts = range(0, len(items), SENTENCE_BATCH)
    return [stack([item.arrays for item in items[n : n + SENTENCE_BATCH]]) for n in starts]


def read_scores(
    predicted: Sequence[Arrays], priors: Sequence[Scores | None], config: ModelConfig
) -> list[Scores]:
    """From STGRN's outputs for each batch, and the `prior` of each sentence in them."""
    scores = []
    for number, prior in enumerate(priors):
        batch, row = divmod(number, SENTENCE_BATCH)
        outputs = {name: values[row] for name, values in predicted[batch].items()}
        region_logits = outputs["region_logits"]
        # A model with evidence says which region and when. Whether the thing is there at all
        # stays with the calibrated evidence and the score heads.
        presence, logic = (prior.presence, prior.logic) if prior else (region_logits, None)
        ends = np.asarray(anchors(len(region_logits), config.clip_widths) - outputs["offsets"])
        greedy = config.selection == "greedy"
        scores.append(Scores(outputs["clip_logits"], ends, region_logits, presence, logic, greedy))
    return scores


class Trained:
    """STGRN's two engines. `label` and `predict` do nothing but call them."""

    def __init__(self, config: ModelConfig, relations: Engine, stgrn: Engine) -> None:
        self.config, self._relations, self._stgrn = config, relations, stgrn
        self.follows_tracks = config.evidence

    def label(self, window: Arrays) -> Arrays:
        return self._relations.run(window, ("labels",))

    def predict(self, window: Arrays, labels: Arrays, batches: Sequence[Arrays]) -> list[Arrays]:
        return [self._stgrn.run(window | labels | batch) for batch in batches]

    def score(self, graph: Graph, sentences: Sequence[EncodedSentence]) -> list[Scores]:
        config, matcher = self.config, Matcher(graph, sentences)
        vocabulary, window = Vocabulary(config.vocabulary), stack([window_inputs(graph, config)])
        items = [sentence_inputs(matcher, encoded, config, vocabulary) for encoded in sentences]
        predicted = self.predict(window, self.label(window), in_batches(items))
        return read_scores(predicted, [item.prior for item in items], config)
