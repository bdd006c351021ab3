"""Interprets sentences and embeds their texts, once a job."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.language.meaning import interpret
from grounding.language.values import Clause, Phrase, Reading
from grounding.regions import LogitScale
from grounding.stgrn.evidence.encoded import (
    EncodedClause,
    EncodedColour,
    EncodedDenial,
    EncodedName,
    EncodedPhrase,
    EncodedSentence,
    Vector,
)
from grounding.stgrn.evidence.prompts import (
    colours_of,
    denied_text,
    detector_texts,
    phrases_of,
    place_texts,
    thing_text,
    view_texts,
    whole_and_subject,
)

TextEncoder = Callable[[Sequence[str]], NDArray[np.float32]]

_PROMPTS = ("a photo of a {}", "a photo of the small {}", "{}")
_ANYONE = ("a man", "a woman", "a child", "a person")
_ANY_PICTURE, _WRITING = "a photo", "a word in white letters"


@dataclass(frozen=True, slots=True)
class TextEncoders:
    phrases: TextEncoder  # the detector's
    views: TextEncoder  # the view model's
    view_scale: LogitScale
    everyday: NDArray[np.float32]  # [texts, D]: the views of common captions


def encode_sentences(readings: Sequence[Reading], encoders: TextEncoders) -> list[EncodedSentence]:
    """Each distinct text is embedded once, however many sentences have it."""
    clauses = [c for r in readings for clause in r.alternatives for c in _with_colourless(clause)]
    if not clauses:
        return []
    names = sorted(
        {n for c in clauses for p in phrases_of(c) for group in detector_texts(p) for n in group}
    )
    vectors = dict(zip(names, embed_names(names, encoders.phrases), strict=True)) if names else {}
    fixed = (*_ANYONE, _ANY_PICTURE, _WRITING)
    texts = sorted({*fixed, *(text for clause in clauses for text in view_texts(clause))})
    views = dict(zip(texts, encoders.views([f"{text}." for text in texts]), strict=True))
    return [
        EncodedSentence(
            tuple(_encoded(clause, vectors, views) for clause in reading.alternatives),
            reading.is_english,
            tuple(views[text] for text in _ANYONE),
            views[_ANY_PICTURE],
            views[_WRITING],
            encoders.view_scale,
            encoders.everyday,
        )
        for reading in readings
    ]


def _encoded(
    clause: Clause, vectors: Mapping[str, Vector], views: Mapping[str, Vector]
) -> EncodedClause:
    def name(text: str) -> EncodedName:
        return EncodedName(text, views[text])

    def phrase(of: Phrase) -> EncodedPhrase:
        noun, described, rivals = (
            np.mean([vectors[n] for n in group], 0) for group in detector_texts(of)
        )
        wears = tuple(name(text) for text in map(thing_text, of.wears) if text != "clothes")
        colours = tuple(
            EncodedColour(
                item, said, is_denied, name(thing_text(item, said)), views[thing_text(item)]
            )
            for item, said, is_denied in colours_of(of)
        )
        own = name(thing_text(of))
        return EncodedPhrase(of, noun, described, noun - rivals, own, wears, colours)

    parse, colourless = clause.parse, clause.colourless
    whole, subject = whole_and_subject(clause)
    return EncodedClause(
        clause,
        interpret(parse),
        phrase(parse.target) if parse.target else None,
        tuple(phrase(relation.partner) for relation in parse.relations),
        tuple(map(name, place_texts(parse))),
        tuple(
            EncodedDenial(
                denial,
                phrase(denial.relation.partner) if denial.relation else None,
                views[denied_text(clause, denial)],
            )
            for denial in clause.denials
        ),
        views[whole],
        views[subject],
        _encoded(colourless, vectors, views) if colourless else None,
    )


def _with_colourless(clause: Clause | None) -> Iterator[Clause]:
    while clause:
        yield clause
        clause = clause.colourless


def embed_names(names: Sequence[str], encode: TextEncoder) -> NDArray[np.float32]:
    """[len(names), D]: the mean over a few prompts, which is steadier than any one."""
    vectors = encode([prompt.format(name) for name in names for prompt in _PROMPTS])
    return np.asarray(vectors.reshape(len(names), len(_PROMPTS), -1).mean(1), np.float32)
