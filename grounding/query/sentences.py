"""A sentence as a question to an index: a rough score for every track, and a window's tubes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from weakref import WeakKeyDictionary

import numpy as np

from grounding.bundles.loading import Grounder
from grounding.extractors.siglip.identity import LOGIT_BIAS, LOGIT_SCALE
from grounding.geometry import Floats
from grounding.kinds import KINDS
from grounding.language.lexicon import PLACES
from grounding.query.first_stage import FirstStage
from grounding.query.path import GraphAsker
from grounding.stgrn.evidence.adaptation import MOST_CHANGE, Adaptation
from grounding.stgrn.evidence.calibration import DETECTOR_THRESHOLD, fitted_weights, stack_terms
from grounding.stgrn.evidence.encoding import EncodedClause, EncodedPhrase, EncodedSentence, Vector
from grounding.stgrn.evidence.phrases import kinds_named_by
from grounding.stgrn.evidence.presence import PARTNER_RANGE
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.graph.windows import Window
from grounding.stgrn.grounder import Trained
from grounding.stgrn.score_head import added_weights
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.judged import Extent
from grounding.stgrn.tubes.values import Tube

# Each row's logit for "a man", "a woman" or "a child", which is the same for every sentence.
_plain_logits: WeakKeyDictionary[FirstStage, Floats] = WeakKeyDictionary()


class SentenceQuestion:
    def __init__(self, encoded: EncodedSentence, grounder: Grounder, limits: TubeLimits) -> None:
        self._encoded, self._ask = encoded, GraphAsker(grounder, limits)
        self._ask_alone = GraphAsker(grounder, replace(limits, only_found=True))
        heads = grounder.config.score_heads if isinstance(grounder, Trained) else ()
        self._added = added_weights(heads, encoded)

    def estimates(self, stage: FirstStage) -> Floats:
        """The score's own model on each row. Constraints are left out, and only lower a score."""
        best = reduce(np.maximum, (self._of_clause(stage, c) for c in self._encoded.alternatives))
        adaptation = self._encoded.adaptation
        return best + _taught_logits(stage, adaptation) if adaptation else best

    def tubes(self, window: Window, graph: Graph, ruled_out: tuple[Extent, ...]) -> list[Tube]:
        ask = self._ask_alone if window.is_only else self._ask
        return next(ask(window, graph, [[replace(self._encoded, ruled_out=ruled_out)]]))

    def _of_clause(self, stage: FirstStage, encoded: EncodedClause) -> Floats:
        kinds = stage.columns["kinds"]
        if encoded.clause.is_anything:
            return np.full(len(stage), np.inf, np.float32)
        detector = None
        if self._encoded.is_english or encoded.view is None:
            if encoded.target is None:
                detector = _best_kind(stage, encoded.meaning.answer_kinds or KINDS)
            elif encoded.target.phrase.head not in PLACES or encoded.view is None:
                detector = _detector_logits(stage, encoded.target)
        if encoded.view is None:
            assert detector is not None
            return detector - DETECTOR_THRESHOLD
        view = _view_logits(stage, encoded.view)
        if len(_plain_logits.get(stage, ())) != len(stage):
            plain = (_view_logits(stage, text) for text in self._encoded.anyone)
            _plain_logits[stage] = reduce(np.maximum, plain)
        is_person = kinds.argmax(-1) == KINDS.index("person")
        partner = np.zeros(len(stage.windows), np.float32)
        for phrase in encoded.partners[:1]:  # each costs two scans
            assert phrase.view is not None
            seen = _view_logits(stage, phrase.view)
            presence = stack_terms(_detector_logits(stage, phrase), seen, seen) @ fitted_weights()
            partner = stage.best_of_windows(presence)
        terms = stack_terms(
            detector,
            view,
            view,
            anyone=np.minimum(view - _plain_logits[stage], 0) * is_person,
            action=encoded.meaning.is_action * is_person,
            partner=stage.to_rows(np.clip(partner, *PARTNER_RANGE)),
        )
        logits = terms @ fitted_weights()
        if added := self._added:  # a row's view is the mean of its frame's and its region's
            logits += terms @ added.terms + stage.products("view", added.frame + added.region)
        return logits


def _taught_logits(stage: FirstStage, adaptation: Adaptation) -> Floats:
    """A row does not say how fast its track changes, so it gets the benefit of the doubt."""
    weights = adaptation.weights
    logits = stage.products("thing", weights.thing) / stage.columns["thing_length"]
    if len(weights.frame):
        logits += stage.products("view", weights.frame + weights.region)
    return logits + adaptation.bias + MOST_CHANGE * max(float(weights.change[0]), 0)


def _view_logits(stage: FirstStage, text: Vector) -> Floats:
    return LOGIT_SCALE * stage.products("view", text) + LOGIT_BIAS


def _detector_logits(stage: FirstStage, encoded: EncodedPhrase) -> Floats:
    if kinds := kinds_named_by(encoded.phrase):
        return _best_kind(stage, kinds)
    return stage.products("thing", encoded.noun) + stage.columns["shift"]


def _best_kind(stage: FirstStage, kinds: Sequence[str]) -> Floats:
    columns = (stage.columns["kinds"][:, KINDS.index(kind)].astype(np.float32) for kind in kinds)
    return reduce(np.maximum, columns)
