"""A sentence made ready for matching: interpreted, and its texts embedded, once a job."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.language.lexicon import (
    ADJECTIVES,
    CLOSED_CLASS,
    COLOUR_OF,
    PARTS_OF_A_PICTURE,
    WORN_ON,
)
from grounding.language.meaning import MOTION_OF_ADJECTIVE, Meaning, interpret
from grounding.language.values import Clause, Denial, Parse, Phrase, Reading
from grounding.regions import LogitScale
from grounding.stgrn.evidence.adapter import Adapter
from grounding.stgrn.tubes.judged import Extent

Vector = NDArray[np.float32]
TextEncoder = Callable[[Sequence[str]], NDArray[np.float32]]

_PROMPTS = ("a photo of a {}", "a photo of the small {}", "{}")
_ANYONE = ("a man", "a woman", "a child", "a person")
_ANY_PICTURE, _WRITING = "a photo", "a word in white letters"
_NO_PART_OF_A_NAME = frozenset((*ADJECTIVES, *CLOSED_CLASS, *MOTION_OF_ADJECTIVE))
_OF_LAYOUT = ("wear", "dress", "have", "hold", "carry", "ride", "lean", "touch")  # verbs
_SHADES = ("light", "pale", "bright", "dark", "deep")
_MEASURED = frozenset((*COLOUR_OF, *_SHADES, *MOTION_OF_ADJECTIVE))  # adjectives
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
    everyday: NDArray[np.float32]  # [texts, D]: the views of common captions


@dataclass(frozen=True, slots=True)
class EncodedName:
    """A few words that views judge by themselves: "a helmet", "a snowy forest"."""

    text: str
    view: Vector


@dataclass(frozen=True, slots=True)
class EncodedColour:
    """A colour that is said, or denied, of a thing or of something that it wears."""

    item: Phrase
    colours: tuple[str, ...]
    is_denied: bool
    coloured: EncodedName  # "a red shirt"
    plain: Vector  # the view of "a shirt"

    @property
    def text(self) -> str:
        return f"not {self.coloured.text}" if self.is_denied else self.coloured.text


@dataclass(frozen=True, slots=True)
class EncodedPhrase:
    phrase: Phrase
    noun: Vector  # the bare name: "man"
    described: Vector  # all that is said of its looks: "tall man in red hat"
    contrast: Vector  # the name less its rivals: "man" less "woman" and "child"; else zero
    name: EncodedName
    wears: tuple[EncodedName, ...]
    colours: tuple[EncodedColour, ...]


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
    places: tuple[EncodedName, ...]
    denials: tuple[EncodedDenial, ...]
    view: Vector
    subject: Vector  # the view of the words that describe the target alone
    colourless: "EncodedClause | None"  # what a picture with no colour is asked in its place

    @property
    def phrases(self) -> list[EncodedPhrase]:
        return [p for p in (self.target, *self.partners, *(d.thing for d in self.denials)) if p]

    @property
    def views(self) -> Iterator[Vector]:
        yield from (self.view, self.subject)
        yield from (text.view for text in self.places)
        yield from (denial.view for denial in self.denials)
        for phrase in self.phrases:
            yield from (text.view for text in (phrase.name, *phrase.wears))
            yield from (view for c in phrase.colours for view in (c.coloured.view, c.plain))

    @property
    def is_bare_name(self) -> bool:
        """Does it say no more than "a bicycle" or "people", which the target's own part judges?"""
        if (
            self.target is None
            or self.target.phrase.wears
            or self.clause.text != self.clause.subject
        ):
            return False
        phrase = self.target.phrase
        if phrase.is_person:
            return phrase.text == phrase.head and _plain_head(phrase) == "person"
        return all(map(_is_part_of_a_name, phrase.text.split()[:-1]))

    @property
    def is_composed(self) -> bool:
        """Is it made of things, colours, layouts and motion, each of which has its own part?"""
        parse = self.clause.parse
        people = [p for p in _phrases(self.clause) if p.is_person]
        return (
            not self.meaning.is_action
            and all(_plain_head(person) in (*_AGES, "person") for person in people)
            and all(t.lemma in _OF_LAYOUT for t in parse.tokens if t.is_verb)
            and all(t.word.removeprefix("not_") in _MEASURED for t in parse.tokens if t.tag == "JJ")
        )


@dataclass(frozen=True, slots=True)
class EncodedSentence:
    alternatives: tuple[EncodedClause, ...]
    is_english: bool
    anyone: tuple[Vector, ...]  # the views of plain words for people, which a role must beat
    any_picture: Vector  # of a text that fits every picture. A vague sentence is close to it
    writing: Vector  # of letters, which views read as if they were the thing that they name
    view_scale: LogitScale  # from a view's product with one of these texts to its logit
    everyday: NDArray[np.float32]  # as in `TextEncoders`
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
    fixed = (*_ANYONE, _ANY_PICTURE, _WRITING)
    texts = sorted({*fixed, *(text for clause in clauses for text in _view_texts(clause))})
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
        noun, described, rivals = (np.mean([vectors[n] for n in group], 0) for group in _names(of))
        wears = tuple(name(text) for text in map(_thing_text, of.wears) if text != "clothes")
        colours = tuple(
            EncodedColour(
                item, said, is_denied, name(_thing_text(item, said)), views[_thing_text(item)]
            )
            for item, said, is_denied in _colours(of)
        )
        own = name(_thing_text(of))
        return EncodedPhrase(of, noun, described, noun - rivals, own, wears, colours)

    parse, colourless = clause.parse, clause.colourless
    whole, subject = _whole_and_subject(clause)
    return EncodedClause(
        clause,
        interpret(parse),
        phrase(parse.target) if parse.target else None,
        tuple(phrase(relation.partner) for relation in parse.relations),
        tuple(map(name, _place_texts(parse))),
        tuple(
            EncodedDenial(
                denial,
                phrase(denial.relation.partner) if denial.relation else None,
                views[_denied_text(clause, denial)],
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


def _phrases(clause: Clause) -> list[Phrase]:
    relations = (*clause.parse.relations, *(denial.relation for denial in clause.denials))
    return [p for p in (clause.parse.target, *(r.partner for r in relations if r)) if p]


def _colours(phrase: Phrase) -> Iterator[tuple[Phrase, tuple[str, ...], bool]]:
    """Each item with its colours, and whether they are denied. Each denied one stands alone."""
    for item in (phrase, *phrase.wears):
        if item.colours:
            yield item, item.colours, False
        yield from ((item, (colour,), True) for colour in item.denied_colours)


def _view_texts(clause: Clause) -> Iterator[str]:
    yield from (*_whole_and_subject(clause), *_place_texts(clause.parse))
    yield from (_denied_text(clause, denial) for denial in clause.denials)
    for phrase in _phrases(clause):
        yield from map(_thing_text, (phrase, *phrase.wears))
        yield from (_thing_text(item, colours) for item, colours, _ in _colours(phrase))


def _whole_and_subject(clause: Clause) -> tuple[str, str]:
    """Views count badly, so of "three men" they are asked only "men"."""
    if clause.text == clause.subject and (first := clause.parse.tokens[0]).tag == "CD":
        uncounted = clause.text.removeprefix(f"{first.word.replace('_', ' ')} ")
        return uncounted, uncounted
    return clause.text, clause.subject or clause.text


def _place_texts(parse: Parse) -> list[str]:
    return [_with_article(p.text) for p in parse.places if p.head not in PARTS_OF_A_PICTURE]


def _thing_text(phrase: Phrase, colours: Sequence[str] = ()) -> str:
    """The bare name, or that in these colours. Many sentences then share the text."""
    words = filter(_is_part_of_a_name, phrase.text.split()[:-1])
    name = " ".join([" and ".join(colours), *words, _plain_head(phrase)]).strip()
    is_plural = phrase.head == "clothes" or (phrase.is_plural and phrase.head in WORN_ON)
    return name if is_plural else _with_article(name)


def _is_part_of_a_name(word: str) -> bool:
    """As "fire" is in "fire engine", and as "red" and "long-sleeved" are not."""
    return word not in _NO_PART_OF_A_NAME and "-" not in word


def _with_article(name: str) -> str:
    return f"{'an' if re.match('[aeio]|um', name) else 'a'} {name}"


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
