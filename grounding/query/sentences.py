"""A sentence as the query of a search: a rough score for every track, and a window's tubes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np

from grounding.geometry import Floats
from grounding.kinds import KINDS
from grounding.language.lexicon import PLACES
from grounding.query.first_stage import FirstStage
from grounding.query.queries import Query
from grounding.stgrn.evidence.adapter import MOST_CHANGE, Adapter
from grounding.stgrn.evidence.calibration import (
    clause_terms,
    fitted_weights,
    stack_terms,
)
from grounding.stgrn.evidence.encoding import EncodedClause, EncodedPhrase, EncodedSentence, Vector
from grounding.stgrn.evidence.phrases import kinds_named_by
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import Window
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.score_head import head_adapter
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import Extent
from grounding.stgrn.tubes.values import Tube

# Each row's logit for "a man", "a woman" or "a child", which is the same for every sentence.
_plain_logits: WeakKeyDictionary[FirstStage, Floats] = WeakKeyDictionary()


class SentenceQuery:
    def __init__(
        self, query: Query, encoded: EncodedSentence, grounder: Grounder, limits: TubeLimits
    ) -> None:
        self.id, self.sentence = query.id, query.sentence
        self._encoded, self._grounder, self._limits = encoded, grounder, limits
        self._head = head_adapter(grounder.config.score_heads if grounder.config else (), encoded)

    def estimates(self, stage: FirstStage) -> Floats:
        """The score's own model on each row. Constraints are left out, and only lower a score."""
        best = reduce(np.maximum, (self._of_clause(stage, c) for c in self._encoded.alternatives))
        for adapter in filter(None, (self._head, self._encoded.adapter)):
            best = best + _adapter_logits(stage, adapter)
        return best

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        limits = replace(self._limits, only_found=window.is_only)
        sentence = replace(self._encoded, ruled_out=ruled_out)
        return next(self._grounder.tubes(window, graph, [[sentence]], limits))

    def _of_clause(self, stage: FirstStage, encoded: EncodedClause) -> Floats:
        if encoded.clause.is_anything:
            return np.full(len(stage), np.inf, np.float32)
        detector = None
        if self._encoded.is_english and encoded.target is None:
            detector = _best_kind(stage, encoded.meaning.answer_kinds or KINDS)
        elif (
            self._encoded.is_english and encoded.target and encoded.target.phrase.head not in PLACES
        ):
            detector = _detector_logits(stage, encoded.target)
        view = self._view_logits(stage, encoded.view)
        if len(_plain_logits.get(stage, ())) != len(stage):
            plain = (self._view_logits(stage, text) for text in self._encoded.anyone)
            _plain_logits[stage] = reduce(np.maximum, plain)
        partner = np.zeros(len(stage.windows), np.float32)
        for phrase in encoded.partners[:1]:  # each costs two scans
            assert phrase.view is not None
            seen = self._view_logits(stage, phrase.view)
            presence = stack_terms(_detector_logits(stage, phrase), seen, seen) @ fitted_weights()
            partner = stage.best_of_windows(presence)
        terms = clause_terms(
            detector,
            view,
            view,
            kinds=stage.columns["kinds"],
            is_action=encoded.meaning.is_action,
            over_anyone=view - _plain_logits[stage],
            partner=stage.to_rows(partner),
        )
        return terms @ fitted_weights() + (self._head.of_terms(terms) if self._head else 0)

    def _view_logits(self, stage: FirstStage, text: Vector) -> Floats:
        return self._encoded.view_scale.logits(stage.products("view", text))


def _adapter_logits(stage: FirstStage, adapter: Adapter) -> Floats:
    """A row's view is the mean of its frame's and its region's.

    It does not say how fast its track changes, so it gets the benefit of the doubt.
    """
    logits = stage.products("view", adapter.frame + adapter.region)
    if adapter.thing is not None:
        logits += stage.products("thing", adapter.thing) / stage.columns["thing_length"]
    return logits + adapter.bias + MOST_CHANGE * max(adapter.change, 0)


def _detector_logits(stage: FirstStage, encoded: EncodedPhrase) -> Floats:
    if kinds := kinds_named_by(encoded.phrase):
        return _best_kind(stage, kinds)
    return stage.products("thing", encoded.noun) + stage.columns["shift"]


def _best_kind(stage: FirstStage, kinds: Sequence[str]) -> Floats:
    columns = (stage.columns["kinds"][:, KINDS.index(kind)].astype(np.float32) for kind in kinds)
    return reduce(np.maximum, columns)
