"""A sentence as it was read. Workers use these without importing NLTK."""

from dataclasses import dataclass, field
from typing import Literal

from grounding.language import lexicon

MAX_WORDS = 64
UNSURE_RELATION = ("around",)  # to a thing that is mentioned, with no telling what it is said of
MOST_COUNTED = 8  # a frame keeps 20 regions of all kinds, so a larger count is taken as "many"


@dataclass(frozen=True, slots=True)
class Token:
    word: str
    tag: str
    place: int = field(default=-1, compare=False, repr=False)  # of the word that it came from

    @property
    def is_verb(self) -> bool:
        return self.tag.startswith("VB")

    @property
    def lemma(self) -> str:
        if self.is_verb and self.word in lexicon.VERB_FORMS:
            return lexicon.VERB_FORMS[self.word][1]
        return self.word


@dataclass(frozen=True, slots=True)
class Count:
    least: int = 1
    exact: bool = False  # "three cups", as against "a crowd"


@dataclass(frozen=True, slots=True)
class Phrase:
    """A noun phrase. "the tall man in a red hat" is "tall man", which wears "red hat"."""

    text: str
    head: str
    colours: tuple[str, ...] = ()
    wears: tuple["Phrase", ...] = ()
    denied_colours: tuple[str, ...] = ()
    count: Count = Count()
    is_plural: bool = False

    @property
    def is_person(self) -> bool:
        return self.head in lexicon.PEOPLE


@dataclass(frozen=True, slots=True)
class Relation:
    """How the target stands to another thing."""

    words: tuple[str, ...]  # base forms, such as ("lean", "on"); none where both are only listed
    partner: Phrase
    target_is_subject: bool = True  # false in "what does the child hold?"


@dataclass(frozen=True, slots=True)
class Parse:
    """A plain description: one with no "or", no denial and no word for a position."""

    tokens: tuple[Token, ...]
    entity_index: int  # the queried word: the first phrase's noun, or who/what
    asks: Literal["who", "what"] | None
    target: Phrase | None  # None where the sentence asks who or what
    relation: tuple[str, ...]  # the words of the main relation, which may have no partner
    target_is_subject: bool
    partner: Phrase | None  # the other side of the main relation
    places: tuple[Phrase, ...] = ()  # these have no box, so only views can judge them
    further: tuple[Relation, ...] = ()

    @property
    def queried_word(self) -> str:
        return self.tokens[self.entity_index].word

    @property
    def relations(self) -> tuple[Relation, ...]:
        if self.partner is None:
            return self.further
        return Relation(self.relation, self.partner, self.target_is_subject), *self.further


@dataclass(frozen=True, slots=True)
class Denial:
    """Something that must not hold of the target, other than a colour."""

    kind: Literal["identity", "thing", "relation", "action"]
    words: str  # as a description of the target: "with a hat", "sitting"
    relation: Relation | None = None  # for an identity, its partner is what the target is not


@dataclass(frozen=True, slots=True)
class Position:
    """Which of several look-alikes is meant, when they are put in order."""

    order: Literal[
        "left", "right", "middle", "top", "bottom", "largest", "smallest", "tallest", "shortest"
    ]
    rank: int = 1  # 2 in "the second from the left"
    is_side: bool = False  # "on the left" is also said of a lone thing, and "leftmost" is not


@dataclass(frozen=True, slots=True)
class Clause:
    """A target and its constraints."""

    parse: Parse
    text: str  # what views are matched with: all that is affirmed, less any position
    subject: str = ""  # the start of that text, which describes the target alone
    denials: tuple[Denial, ...] = ()
    position: Position | None = None
    is_anything: bool = False  # "no people" names no target, so any frame may be the answer
    colourless: "Clause | None" = None  # what a picture with no colour is asked, if that differs


@dataclass(frozen=True, slots=True)
class Note:
    """Words that may not have been read as their author meant."""

    kind: Literal["corrected", "unknown", "count", "denial"]
    words: str
    likely: str = ""  # the word that was probably meant


@dataclass(frozen=True, slots=True)
class Reading:
    alternatives: tuple[Clause, ...]  # one for each choice that "or" offers
    is_english: bool = True  # if not, views alone judge it
    ignored: tuple[str, ...] = ()  # words and phrases that were taken out before the rest was read
    names_a_time: bool = False  # among those
    notes: tuple[Note, ...] = ()
