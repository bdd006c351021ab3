"""A sentence made ready for matching: interpreted, and its texts embedded, once a job."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.language.lexicon import ADJECTIVES, CLOSED_CLASS, WORN_ON
from grounding.language.meaning import Meaning, interpret
from grounding.language.values import Clause, Denial, Parse, Phrase, Reading
from grounding.regions import LogitScale
from grounding.stgrn.evidence.adapter import Adapter
from grounding.stgrn.tubes.judged import Extent

Vector = NDArray[np.float32]
TextEncoder = Callable[[Sequence[str]], NDArray[np.float32]]

_PROMPTS = ("a photo of a {}", "a photo of the small {}", "{}")
_ANYONE = ("a man", "a woman", "a child")
# The detector knows some words for people far better than others.
_PLAIN_WORDS = {
    name: plain
    for plain, names in {
        "person": "someone somebody anyone anybody people they human pedestrian",
        "man": "men guy gentleman he male",
        "woman": "women lady ladies she female",
        "child": "children kid kids",
    }.items()
    for name in names.split()
}
_AGES = {
    "man": ("woman", "child"),
    "woman": ("man", "child"),
    "adult": ("child",),
    **dict.fromkeys(("child", "boy", "girl", "baby", "toddler"), ("man", "woman")),
}


@dataclass(frozen=True, slots=True)
class TextEncoders:
    phrases: TextEncoder  # the detector's
    views: TextEncoder  # the view model's
    view_scale: LogitScale


@dataclass(frozen=True, slots=True)
class EncodedPhrase:
    phrase: Phrase
    noun: Vector  # the bare name: "man"
    described: Vector  # all that is said of its looks: "tall man in red hat"
    contrast: Vector  # the name less its rivals: "man" less "woman" and "child"; else zero
    view: Vector | None  # for a thing other than the target, whose whole clause has one


@dataclass(frozen=True, slots=True)
class EncodedDenial:
    denial: Denial
    thing: EncodedPhrase | None
    view: Vector  # of the clause with the denied words added


@dataclass(frozen=True, slots=True)
class EncodedClause:
    clause: Clause
    meaning: Meaning
    target: EncodedPhrase | None
    partners: tuple[EncodedPhrase, ...]  # one for each of its relations
    denials: tuple[EncodedDenial, ...]
    view: Vector
    subject: Vector | None  # the view of the target alone, unless that is what the clause asks
    colourless: "EncodedClause | None"  # what a picture with no colour is asked in its place


@dataclass(frozen=True, slots=True)
class EncodedSentence:
    alternatives: tuple[EncodedClause, ...]
    is_english: bool
    anyone: tuple[Vector, ...]  # the views of plain words for people, which a role must beat
    view_scale: LogitScale  # from a view's product with one of these texts to its logit
    adapter: Adapter | None = None  # what its verdicts have taught
    ruled_out: tuple[Extent, ...] = ()  # its wrong hits in the video that is being asked

    @property
    def clauses(self) -> list[EncodedClause]:
        """The alternatives, and the forms of them that pictures with no colour are asked."""
        return [c for clause in self.alternatives for c in (clause, clause.colourless) if c]

    @property
    def parse(self) -> Parse:
        """STGRN reads the words of the first alternative."""
        return self.alternatives[0].clause.parse

    @property
    def meaning(self) -> Meaning:
        return self.alternatives[0].meaning


def encode_sentences(readings: Sequence[Reading], encoders: TextEncoders) -> list[EncodedSentence]:
    """Each distinct text is embedded once, however many sentences have it."""
    clauses = [c for r in readings for clause in r.alternatives for c in _with_colourless(clause)]
    if not clauses:
        return []
    names = sorted({n for c in clauses for p in _phrases(c) for group in _names(p) for n in group})
    vectors = dict(zip(names, embed_names(names, encoders.phrases), strict=True)) if names else {}
    texts = sorted({*_ANYONE, *(text for clause in clauses for text in _view_texts(clause))})
    views = dict(zip(texts, encoders.views([f"{text}." for text in texts]), strict=True))
    return [
        EncodedSentence(
            tuple(_encoded(clause, vectors, views) for clause in reading.alternatives),
            reading.is_english,
            tuple(views[text] for text in _ANYONE),
            encoders.view_scale,
        )
        for reading in readings
    ]


def _encoded(
    clause: Clause, vectors: Mapping[str, Vector], views: Mapping[str, Vector]
) -> EncodedClause:
    def phrase(of: Phrase) -> EncodedPhrase:
        noun, described, rivals = (np.mean([vectors[n] for n in group], 0) for group in _names(of))
        return EncodedPhrase(of, noun, described, noun - rivals, views.get(_thing_text(of)))

    parse, colourless, meaning = clause.parse, clause.colourless, interpret(clause.parse)
    return EncodedClause(
        clause,
        meaning,
        phrase(parse.target) if parse.target else None,
        tuple(phrase(relation.partner) for relation in parse.relations),
        tuple(
            EncodedDenial(
                denial,
                phrase(denial.relation.partner) if denial.relation else None,
                views[_denied_text(clause, denial)],
            )
            for denial in clause.denials
        ),
        views[clause.text],
        views[clause.subject] if _has_subject(clause) else None,
        _encoded(colourless, vectors, views) if colourless else None,
    )


def _with_colourless(clause: Clause | None) -> Iterator[Clause]:
    while clause:
        yield clause
        clause = clause.colourless


def _others(clause: Clause) -> list[Phrase]:
    relations = (*clause.parse.relations, *(denial.relation for denial in clause.denials))
    return [relation.partner for relation in relations if relation]


def _phrases(clause: Clause) -> list[Phrase]:
    return [phrase for phrase in (clause.parse.target, *_others(clause)) if phrase]


def _has_subject(clause: Clause) -> bool:
    return bool(clause.subject and (clause.parse.target or interpret(clause.parse).is_action))


def _view_texts(clause: Clause) -> list[str]:
    things = (_thing_text(phrase) for phrase in _others(clause))
    subject = [clause.subject] if _has_subject(clause) else []
    return [
        clause.text,
        *subject,
        *things,
        *(_denied_text(clause, denial) for denial in clause.denials),
    ]


def _thing_text(phrase: Phrase) -> str:
    """The bare name: pixels judge its colours, and many sentences then share the text."""
    head = _plain_head(phrase)
    words = [
        word
        for word in phrase.text.split()[:-1]
        if word not in ADJECTIVES and word not in CLOSED_CLASS
    ]
    name = " ".join([*words, head])
    return f"{'an' if name[0] in 'aeio' else 'a'} {name}"


def _denied_text(clause: Clause, denial: Denial) -> str:
    return denial.words if denial.kind == "identity" else f"{clause.text} {denial.words}"


def embed_names(names: Sequence[str], encode: TextEncoder) -> NDArray[np.float32]:
    """[len(names), D]: the mean over a few prompts, which is steadier than any one."""
    vectors = encode([prompt.format(name) for name in names for prompt in _PROMPTS])
    return np.asarray(vectors.reshape(len(names), len(_PROMPTS), -1).mean(1), np.float32)


def _plain_head(phrase: Phrase) -> str:
    """In the singular, since a plural matches a box around several things."""
    head = _PLAIN_WORDS.get(phrase.head, phrase.head)
    if not phrase.is_plural or head in WORN_ON:
        return head
    return (
        re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|(?<=bus)es$|s$", "", re.sub(r"ies$", "y", head)) or head
    )


def _names(phrase: Phrase) -> tuple[tuple[str, ...], ...]:
    """The detector's texts for the noun, the description and the noun's rivals."""
    head = _plain_head(phrase)
    named = phrase.text.removesuffix(phrase.head) + head
    described = tuple(f"{named} in {worn.text}" for worn in phrase.wears) or (named,)
    return (
        ("man", "woman") if head == "adult" else (head,),
        described,
        _AGES.get(head, (head,)),
    )
