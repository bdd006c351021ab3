"""A sentence as the query of a search: a rough score for every track, and a window's tubes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from grounding.geometry import Floats, logit, sigmoid
from grounding.kinds import KINDS
from grounding.query.first_stage import FirstStage
from grounding.query.queries import Query
from grounding.stgrn.evidence.adapter import MOST_CHANGE, Adapter
from grounding.stgrn.evidence.encoded import EncodedClause, EncodedPhrase, EncodedSentence, Vector
from grounding.stgrn.evidence.phrases import kinds_named_by
from grounding.stgrn.evidence.scorer import Kind, shipped_scorer
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import Window
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.score_head import head_adapter
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import Extent
from grounding.stgrn.tubes.values import Tube


class SentenceQuery:
    def __init__(
        self,
        query: Query,
        encoded: EncodedSentence,
        grounder: Grounder,
        limits: TubeLimits,
        *,
        keeps_misses: bool = False,
    ) -> None:
        self._keeps_misses = keeps_misses
        self.id, self.sentence = query.id, query.sentence
        self._encoded, self._grounder, self._limits = encoded, grounder, limits
        self._head = head_adapter(grounder.config.score_heads if grounder.config else (), encoded)

    def estimates(self, stage: FirstStage) -> Floats:
        """The training-free scorer on each row. The parts that it leaves out only lower a score."""
        best = reduce(np.maximum, (self._of_clause(stage, c) for c in self._encoded.alternatives))
        best = config.calibrated(best) if (config := self._grounder.config) else best
        for adapter in filter(None, (self._head, self._encoded.adapter)):
            best = best + _adapter_logits(stage, adapter)
        return best

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        limits = replace(self._limits, only_found=window.is_only and not self._keeps_misses)
        sentence = replace(self._encoded, ruled_out=ruled_out)
        return next(self._grounder.tubes(window, graph, [[sentence]], limits))

    def _of_clause(self, stage: FirstStage, encoded: EncodedClause) -> Floats:
        if encoded.clause.is_anything:
            return np.full(len(stage), np.inf, np.float32)
        networks = shipped_scorer(training_free=True).networks

        def chance(kind: Kind, detector: Floats | float, text: Vector | None = None) -> Floats:
            view = 0.0 if text is None else self._view_logits(stage, text)
            return sigmoid(
                networks[kind].logits({"detector": detector, "frame": view, "region": view})
            )

        if not self._encoded.is_english:
            return logit(chance("unread", 0.0, encoded.view))
        if encoded.target is None:
            total = chance("answer", _best_kind(stage, encoded.meaning.answer_kinds or KINDS))
        elif encoded.target.phrase.is_person:
            total = chance("person", _detector_logits(stage, encoded.target))
        else:
            total = chance(
                "thing", _detector_logits(stage, encoded.target), encoded.target.name.view
            )
        if not encoded.is_bare_name:
            total = total * chance("description", 0.0, encoded.view)
        for phrase in encoded.partners[:1]:  # each costs a scan
            seen = stage.best_of_windows(_detector_logits(stage, phrase))
            total = total * stage.to_rows(chance("partner", seen))
        return logit(total)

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
