"""A parsed sentence. Workers read these without importing NLTK."""

from dataclasses import dataclass
from typing import Literal

from grounding.language import lexicon

MAX_WORDS = 64


@dataclass(frozen=True, slots=True)
class Token:
    word: str
    tag: str

    @property
    def lemma(self) -> str:
        if self.tag.startswith("VB") and self.word in lexicon.VERB_FORMS:
            return lexicon.VERB_FORMS[self.word][1]
        return self.word


@dataclass(frozen=True, slots=True)
class Phrase:
    """A noun phrase. "the tall man in a red hat" is "tall man", which wears "red hat"."""

    text: str
    head: str
    colours: tuple[str, ...] = ()
    wears: tuple["Phrase", ...] = ()

    @property
    def is_person(self) -> bool:
        return self.head in lexicon.PEOPLE


@dataclass(frozen=True, slots=True)
class Parse:
    tokens: tuple[Token, ...]
    entity_index: int  # the queried word: the first phrase's noun, or who/what
    asks: Literal["who", "what"] | None
    target: Phrase | None  # None where the sentence asks who or what
    relation: tuple[str, ...]  # base forms, such as ("lean", "on")
    target_is_subject: bool  # of the relation; false in "what does the child hold?"
    partner: Phrase | None  # the other side of the relation
    context: tuple[Phrase, ...]  # every remaining phrase

    @property
    def queried_word(self) -> str:
        return self.tokens[self.entity_index].word
