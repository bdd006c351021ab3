"""The ground stage: STGRN scores some sentences against a graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from grounding.engines.base import Arrays, Engine
from grounding.evidence import training_free
from grounding.evidence.encoding import EncodedSentence
from grounding.evidence.matching import compute_evidence
from grounding.graph.linking import Graph
from grounding.language.vocabulary import Vocabulary
from grounding.model.config import ModelConfig
from grounding.model.inputs import evidence_inputs, stack, window_inputs, word_inputs
from grounding.tubes.spans import anchors
from grounding.tubes.values import Scores

SENTENCE_BATCH = 8


@dataclass(frozen=True, slots=True)
class SentenceInputs:
    arrays: Arrays
    prior: Scores | None


def sentence_inputs(
    graph: Graph, encoded: EncodedSentence, config: ModelConfig, vocabulary: Vocabulary
) -> SentenceInputs:
    arrays = word_inputs(vocabulary.encode(encoded.parse), encoded)
    if not config.evidence:
        return SentenceInputs(arrays, None)
    evidence = compute_evidence(graph, encoded)
    prior = training_free.score(graph, evidence, config.clip_widths)
    return SentenceInputs(arrays | evidence_inputs(graph, encoded, evidence, prior, config), prior)


class Trained:
    def __init__(self, config: ModelConfig, relations: Engine, stgrn: Engine) -> None:
        self._config, self._relations, self._stgrn = config, relations, stgrn
        self._vocabulary = Vocabulary(config.vocabulary)
        self.follows_tracks = config.evidence

    def score(self, graph: Graph, sentences: Sequence[EncodedSentence]) -> list[Scores]:
        window = stack([window_inputs(graph, self._config)])
        window["labels"] = self._relations.run(window)["labels"]
        clips = anchors(len(graph.regions), self._config.clip_widths)
        scores, greedy = [], self._config.selection == "greedy"
        for first in range(0, len(sentences), SENTENCE_BATCH):
            batch = [
                sentence_inputs(graph, encoded, self._config, self._vocabulary)
                for encoded in sentences[first : first + SENTENCE_BATCH]
            ]
            predicted = self._stgrn.run(window | stack([item.arrays for item in batch]))
            for row, item in enumerate(batch):
                region_logits = predicted["region_logits"][row]
                # A model with evidence says which region and when. Whether the thing is there at
                # all stays with the calibrated evidence.
                prior = item.prior
                presence, logic = (prior.presence, prior.logic) if prior else (region_logits, None)
                ends = np.asarray(clips - predicted["offsets"][row])
                scores.append(
                    Scores(
                        predicted["clip_logits"][row], ends, region_logits, presence, logic, greedy
                    )
                )
        return scores
