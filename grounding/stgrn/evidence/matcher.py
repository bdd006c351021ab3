"""A window matched against a batch of sentences. What sentences share is computed once."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from grounding.geometry import Floats
from grounding.language.values import Phrase
from grounding.stgrn.evidence.colours import is_monochrome
from grounding.stgrn.evidence.encoded import EncodedPhrase, EncodedSentence, Vector
from grounding.stgrn.evidence.phrases import Match, match_phrase
from grounding.stgrn.evidence.relations import Partner
from grounding.stgrn.evidence.views import ViewLogits, view_logits
from grounding.stgrn.graph.linking import Graph

_SOFTNESS = 2.0  # logits; at 0, only the best of the everyday captions would count


class Matcher:
    """It answers for the phrases and texts of the sentences that it was given, and no others.

    Nothing is matched until it is asked for: a model without evidence may run on another
    detector's embeddings, which no text fits.
    """

    def __init__(self, graph: Graph, sentences: Sequence[EncodedSentence]) -> None:
        self.graph, self.monochrome = graph, is_monochrome(graph.regions)
        self.has_monochrome = bool(self.monochrome.any())
        self._sentences = sentences
        self._clauses = [
            c for s in sentences for c in (s.clauses if self.has_monochrome else s.alternatives)
        ]
        self._matches: dict[Phrase, tuple[Match, Floats]] = {}
        self._partners: dict[tuple[Phrase, bool], Partner] = {}

    def phrase(self, encoded: EncodedPhrase) -> tuple[Match, Floats]:
        """Its match, and that pooled along the tracks."""
        if (phrase := encoded.phrase) not in self._matches:
            match = match_phrase(self.graph, phrase, self._dots[phrase])
            self._matches[phrase] = match, match.pooled(self.graph)
        return self._matches[phrase]

    def partner(self, encoded: EncodedPhrase, *, target_is_subject: bool = True) -> Partner:
        if (key := (encoded.phrase, target_is_subject)) not in self._partners:
            self._partners[key] = Partner(
                self.phrase(encoded)[1],
                self.graph,
                is_person=encoded.phrase.is_person,
                target_is_subject=target_is_subject,
            )
        return self._partners[key]

    def views(self, text: Vector) -> ViewLogits:
        return self._views[text.tobytes()]

    @cached_property
    def everyday(self) -> ViewLogits:
        """How well common captions fit: a soft maximum of their logits."""
        views, first = self.graph.views, self._sentences[0]
        softness = _SOFTNESS / first.view_scale.gain
        cosines = (
            softness * np.log(np.exp(first.everyday @ own.T / softness).mean(0, keepdims=True))
            for own in (views.frames, views.regions)
        )
        return view_logits(views, first.view_scale, *cosines)[0]

    @cached_property
    def _dots(self) -> dict[Phrase, Floats]:
        phrases = {p.phrase: p for clause in self._clauses for p in clause.phrases}
        vectors = [(p.noun, p.described, p.contrast) for p in phrases.values()]
        return dict(zip(phrases, _products(vectors, self.graph.embeddings), strict=True))

    @cached_property
    def _views(self) -> dict[bytes, ViewLogits]:
        views, clauses = self.graph.views, self._clauses
        given = [
            *(text for s in self._sentences for text in (*s.anyone, s.writing)),
            *(text for clause in clauses for text in clause.views),
        ]
        texts = {text.tobytes(): text for text in given}
        cosines = (_products(list(texts.values()), e) for e in (views.frames, views.regions))
        logits = view_logits(views, self._sentences[0].view_scale, *cosines)
        return dict(zip(texts, logits, strict=True))


def _products(texts: Sequence[object], embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
    """[texts..., embeddings...]. In double precision, so that the batch changes no rounding."""
    return np.tensordot(np.array(texts, float), embeddings.astype(float), (-1, -1)).astype(
        np.float32
    )
