"""A sentence's queried phrase, its relation and its other phrases, from NLTK's chunker."""

import re
from dataclasses import dataclass, replace
from typing import Literal

from nltk import RegexpParser, Tree

from grounding.errors import InputError
from grounding.language import lexicon
from grounding.language.tagging import tag
from grounding.language.values import MAX_WORDS, Parse, Phrase, Token

_CHUNKER = RegexpParser(r"""
    ADJ: {<JJ>+(<CC|PUNCT><JJ>+)*}
    NP: {<DT|NO>*<CD>?<ADJ>?<NN|NNS>+(<POS><ADJ>?<NN|NNS>+)*}
        {<DT|NO|CD>*<ADJ>}
""")
_DRESSING = {("in",), ("with",), ("wear",), ("dress", "in"), ("have",), ("without",), ()}
_BY_HAND = {("of",), ("with",), ("to",)}


@dataclass(slots=True)
class _Mention:
    lead: list[Token]  # the verbs and prepositions since the phrase before
    phrase: Phrase
    index: int


def parse(sentence: str) -> Parse:
    tokens = tag(sentence)
    if len(tokens) > MAX_WORDS:
        raise InputError(f"the sentence has {len(tokens)} words; the limit is {MAX_WORDS}")
    if not any(re.search(r"[^\W_]", token.word) for token in tokens):
        raise InputError(f"the sentence {sentence!r} has no words")
    mentions, tail = _mentions(tokens)
    wh_index = _question_word(tokens)
    if wh_index is not None:
        return _question(tokens, wh_index, None, mentions, tail)
    if not mentions:  # a lone verb, or words of another language: let the detector try them all
        whole = Phrase(" ".join(token.word for token in tokens), tokens[-1].word)
        return Parse(tuple(tokens), len(tokens) - 1, None, whole, (), True, None, ())
    first, *rest = mentions
    if tokens[0].word in ("which", "what"):
        return _question(tokens, first.index, first.phrase, rest, tail)
    return _relate(tokens, first.index, first.phrase, rest, tail)


def _question_word(tokens: list[Token]) -> int | None:
    """Where who or what stands for the answer: not "the man who…", nor "what animal…"."""
    for index, token in enumerate(tokens):
        if token.word not in ("who", "whom", "what"):
            continue
        opens = all(t.tag in ("IN", "PUNCT") for t in tokens[:index]) or (
            tokens[0].tag == "IN" and tokens[index - 1].tag == "PUNCT"
        )
        closes = index == len(tokens) - 1
        named = token.word == "what" and not closes and tokens[index + 1].tag in ("NN", "NNS", "JJ")
        if (opens or closes) and not named:
            return index
    return None


def _question(
    tokens: list[Token], index: int, target: Phrase | None, rest: list[_Mention], tail: list[Token]
) -> Parse:
    """In "what does the child hold?" the first phrase after the question word is the subject."""
    inverted = rest and all(t.tag in ("BE", "DO") for t in rest[0].lead if t.tag != "WP")
    fronted = [t for t in tokens[:index] if t.tag == "IN"] if index == 1 else []
    if not (rest and (inverted or fronted or rest[0].index < index)):
        return _relate(tokens, index, target, rest, tail)
    subject, *others = rest
    lead = others[0].lead if others else tail
    relation = _lemmas(lead)
    if not relation and target is None and not fronted:  # "who is the man in blue?"
        return _assemble(tokens, index, subject.phrase, (), True, None, others)
    if others and len(relation) > 1 and lead[-1].tag == "IN":
        relation = relation[:-1]  # that preposition belongs to the next phrase
    relation += _lemmas(fronted)
    return _assemble(tokens, index, target, relation, False, subject.phrase, others)


def _relate(
    tokens: list[Token], index: int, target: Phrase | None, rest: list[_Mention], tail: list[Token]
) -> Parse:
    """The target comes first, and the partner is the first later phrase that is not a place."""
    things = [mention for mention in rest if mention.phrase.head not in lexicon.PLACES]
    if not things:
        verbs = next((m.lead for m in rest if any(t.tag.startswith("VB") for t in m.lead)), tail)
        relation = _lemmas(verbs or (rest[0].lead if rest else []))
        return _assemble(tokens, index, target, relation, True, None, rest)
    partner = things[0]
    relation = _lemmas(partner.lead)
    passive = relation[-1:] == ("by",) and any(t.tag == "VBN" for t in partner.lead)
    passive = passive and relation[0] not in ("park", "stand", "sit", "stop", "walk", "pass")
    others = [mention for mention in rest if mention is not partner]
    relation = relation[:-1] if passive else relation
    return _assemble(tokens, index, target, relation, not passive, partner.phrase, others)


def _assemble(
    tokens: list[Token],
    index: int,
    target: Phrase | None,
    relation: tuple[str, ...],
    target_is_subject: bool,
    partner: Phrase | None,
    others: list[_Mention],
) -> Parse:
    asks: Literal["who", "what"] | None = None
    if target is None:
        asks = "what" if tokens[index].word == "what" else "who"
    context = tuple(mention.phrase for mention in others)
    return Parse(tuple(tokens), index, asks, target, relation, target_is_subject, partner, context)


def _lemmas(lead: list[Token]) -> tuple[str, ...]:
    return tuple(t.lemma for t in lead if t.tag.startswith("VB") or t.tag == "IN")


def _mentions(tokens: list[Token]) -> tuple[list[_Mention], list[Token]]:
    """The noun phrases in order, with clothes folded into their wearers, and the words after."""
    mentions: list[_Mention] = []
    lead: list[Token] = []
    position = 0
    for node in _CHUNKER.parse([(token.word, token.tag) for token in tokens]):
        length = len(node.leaves()) if isinstance(node, Tree) else 1
        chunk, position = tokens[position : position + length], position + length
        if not isinstance(node, Tree):
            lead += chunk
            continue
        phrase, link = _phrase(chunk), _lemmas(lead)
        last = mentions[-1] if mentions else None
        bare = chunk[-1].tag == "JJ" and phrase.head not in lexicon.PLACES
        if last and link == ("of",) and last.phrase.head in lexicon.QUANTITIES:
            last.phrase, last.index = phrase, position - 1
        elif last and last.lead and last.phrase.text in ("hand", "hands") and link in _BY_HAND:
            last.phrase, last.index = phrase, position - 1  # "holds the hand of a child"
        elif (
            last
            and link in _DRESSING
            and (phrase.head in lexicon.WORN_ON or (bare and link) or link == ("wear",))
        ):
            if link != ("without",) and not any(
                t.tag == "NO" or t.word == "not" for t in lead + chunk
            ):
                worn = (
                    Phrase(f"{phrase.text} clothes", "clothes", phrase.colours) if bare else phrase
                )
                last.phrase = replace(last.phrase, wears=(*last.phrase.wears, worn))
        elif last and bare and not link:  # "the car is red"
            text, colours = (
                f"{phrase.text} {last.phrase.text}",
                phrase.colours + last.phrase.colours,
            )
            last.phrase = replace(last.phrase, text=text, colours=colours)
        else:
            mentions.append(_Mention(lead, phrase, position - 1))
        lead = []
    return mentions, lead


def _phrase(chunk: list[Token]) -> Phrase:
    owner_end = max((i + 1 for i, token in enumerate(chunk) if token.tag == "POS"), default=0)
    kept = [t for t in chunk[owner_end:] if t.tag not in ("DT", "NO", "CD", "PUNCT")]
    words = [t.word for t in kept if t.word != "other"] or [kept[-1].word]
    # A colour as the noun ("an orange") or of a part ("white-haired") is not the thing's colour.
    modifiers = words if kept[-1].tag == "JJ" and chunk[0].word not in ("a", "an") else words[:-1]
    names = [
        name
        for word in modifiers
        if not word.endswith("ed") or word == "red"
        for name in word.split("-")
    ]
    colours = dict.fromkeys(lexicon.COLOUR_OF[name] for name in names if name in lexicon.COLOUR_OF)
    return Phrase(" ".join(words), words[-1], tuple(colours))
