"""A question whose answer a verifier has named. That noun is then grounded in its place."""

import re
import threading
from collections.abc import Callable
from dataclasses import replace

from grounding.index.store import IndexEntry
from grounding.language.lexicon import UNCOUNTED
from grounding.language.reading import read_sentence
from grounding.language.values import Clause, Parse, Phrase, Reading
from grounding.query.path import VideoQuery, answer_in_process
from grounding.stgrn.evidence.encoding import TextEncoders, encode_sentences
from grounding.stgrn.graph.windows import TimeRange
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.tubes.joining import TubeLimits
from grounding.stgrn.tubes.values import Tube

_NO_ANSWER = re.compile(r"\b(no|none|nobody|nothing|unknown|yes)\b")


def is_question(reading: Reading) -> bool:
    return reading.is_english and all(clause.parse.asks for clause in reading.alternatives)


def answered(reading: Reading, reply: str) -> tuple[str, Reading] | None:
    """The thing that the reply names, and the question as a statement about it."""
    words = " ".join(re.findall(r"[a-z'-]+", reply.lower().partition(".")[0]))
    if not words or _NO_ANSWER.search(words):
        return None
    if (target := read_sentence(words).alternatives[0].parse.target) is None:
        return None
    if not _may_answer(target, reading.alternatives[0].parse):
        return None
    noun = target.text
    if not target.is_plural and target.head not in UNCOUNTED:
        noun = f"{'an' if noun[0] in 'aeio' else 'a'} {noun}"
    clauses = tuple(_about(clause, target, noun) for clause in reading.alternatives)
    return noun, replace(reading, alternatives=clauses)


def _may_answer(named: Phrase, question: Parse) -> bool:
    """A small model often names whatever stands out, or a thing that the question has named."""
    if any(named.head == relation.partner.head for relation in question.relations):
        return False
    return named.is_person == (question.asks == "who")


def _about(clause: Clause, target: Phrase, noun: str) -> Clause:
    return replace(
        clause,
        parse=replace(clause.parse, asks=None, target=target),
        text=re.sub(r"\bsome(one|thing)\b", noun, clause.text, count=1),
        subject=noun,
        colourless=clause.colourless and _about(clause.colourless, target, noun),
    )


class AnswerGrounder:
    """Any thread may call it. The models are loaded at the first question."""

    def __init__(self, models: Callable[[], tuple[TextEncoders, Grounder]]) -> None:
        self._models, self._lock = models, threading.Lock()

    def __call__(self, entry: IndexEntry, reading: Reading, range_s: TimeRange) -> Tube | None:
        with self._lock:
            encoders, grounder = self._models()
            encoded, limits = encode_sentences([reading], encoders), TubeLimits(1, threshold=0)
            queries = [VideoQuery(range_s)]
            (tubes,) = answer_in_process(entry.chunks(*range_s), encoded, grounder, limits, queries)
        return next(iter(tubes), None)
