"""A sentence that is ready for matching: its meaning, and its texts' embeddings."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.language.lexicon import (
    COLOUR_OF,
)
from grounding.language.meaning import MOTION_OF_ADJECTIVE, Meaning
from grounding.language.values import Clause, Denial, Parse, Phrase
from grounding.regions import LogitScale
from grounding.stgrn.evidence.adapter import Adapter
from grounding.stgrn.evidence.prompts import RIVALS, is_part_of_a_name, phrases_of, plain_head
from grounding.stgrn.tubes.judged import Extent

Vector = NDArray[np.float32]

_OF_LAYOUT = ("wear", "dress", "have", "hold", "carry", "ride", "lean", "touch")  # verbs
_SHADES = ("light", "pale", "bright", "dark", "deep")
_MEASURED = frozenset((*COLOUR_OF, *_SHADES, *MOTION_OF_ADJECTIVE))  # adjectives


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
            return phrase.text == phrase.head and plain_head(phrase) == "person"
        return all(map(is_part_of_a_name, phrase.text.split()[:-1]))

    @property
    def is_composed(self) -> bool:
        """Is it made of things, colours, layouts and motion, each of which has its own part?"""
        parse = self.clause.parse
        people = [p for p in phrases_of(self.clause) if p.is_person]
        return (
            not self.meaning.is_action
            and all(plain_head(person) in (*RIVALS, "person") for person in people)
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
