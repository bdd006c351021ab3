"""A sentence's queried phrase, its relation and its other phrases, from NLTK's chunker."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from nltk import RegexpParser, Tree

from grounding.language import lexicon
from grounding.language.values import (
    MOST_COUNTED,
    UNSURE_RELATION,
    Count,
    Parse,
    Phrase,
    Relation,
    Token,
)

_CHUNKER = RegexpParser(r"""
    ADJ: {<JJ>+(<CC|PUNCT><JJ>+)*}
    NP: {<DT|NO>*<CD>?<ADJ>?<NN|NNS>+(<POS><ADJ>?<NN|NNS>+)*}
        {<DT|NO|CD>*<ADJ>}
""")
_DRESSING = {("in",), ("with",), ("wear",), ("dress", "in"), ("have",), ()}
_BY_HAND = {("of",), ("with",), ("to",)}


@dataclass(slots=True)
class _Mention:
    lead: list[Token]  # the verbs and prepositions since the phrase before
    phrase: Phrase
    index: int  # of its noun
    end: int  # of its tokens, clothes included


def noun_phrases(tokens: Sequence[Token]) -> list[range]:
    """Where each stands among the tokens."""
    spans, position = [], 0
    for node in _CHUNKER.parse([(token.word, token.tag) for token in tokens]) if tokens else ():
        length = len(node.leaves()) if isinstance(node, Tree) else 1
        spans += [range(position, position + length)] if isinstance(node, Tree) else []
        position += length
    return spans


def target_end(tokens: list[Token]) -> int:
    """Where the first thing's description ends, clothes included."""
    mentions, _ = _mentions(tokens)
    return mentions[0].end if mentions else 0


def parse(tokens: list[Token]) -> Parse:
    mentions, tail = _mentions(tokens)
    wh_index = _question_word(tokens)
    if wh_index is not None:
        return _question(tokens, wh_index, None, mentions, tail)
    if not mentions:  # a lone verb, or words of another language: let the detector try them all
        whole = Phrase(" ".join(token.word for token in tokens), tokens[-1].word)
        return Parse(tuple(tokens), len(tokens) - 1, None, whole, (), True, None)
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
    """The target comes first, and the partner is the first later thing that it is not merely in."""
    things = [mention for mention in rest if mention.phrase.head not in lexicon.PLACES]
    if not things:
        verbs = next((m.lead for m in rest if any(t.is_verb for t in m.lead)), tail)
        relation = _lemmas(verbs or (rest[0].lead if rest else []))
        return _assemble(tokens, index, target, relation, True, None, rest)
    # In "a boy in a classroom holding a book", the book says more of where the boy is.
    partner = next((m for m in things if _lemmas(m.lead) not in (("in",), ("at",))), things[0])
    is_listed = any(t.tag in ("CC", "PUNCT") for t in partner.lead)
    relation = _lemmas(partner.lead) or (() if is_listed else UNSURE_RELATION)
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
    places = tuple(m.phrase for m in others if m.phrase.head in lexicon.PLACES)
    further = tuple(
        Relation(
            _own_words(mention.lead, is_listed=not relation)
            if target_is_subject
            else UNSURE_RELATION,
            mention.phrase,
        )
        for mention in others
        if mention.phrase.head not in lexicon.PLACES
    )
    return Parse(
        tuple(tokens), index, asks, target, relation, target_is_subject, partner, places, further
    )


def _own_words(lead: list[Token], *, is_listed: bool) -> tuple[str, ...]:
    """A later relation may be of an earlier partner, as in "a man holds a dog on a lead".

    All that is sure then is that its thing is near. A verb points back to the target, and so does
    an "and" in a list that the target began.
    """
    is_sure = any(t.is_verb for t in lead) or (
        is_listed and any(t.tag in ("CC", "PUNCT") for t in lead)
    )
    return _lemmas(lead) if is_sure and not any(t.tag == "WP" for t in lead) else UNSURE_RELATION


def _lemmas(lead: list[Token]) -> tuple[str, ...]:
    return tuple(t.lemma for t in lead if t.is_verb or t.tag == "IN")


def _mentions(tokens: list[Token]) -> tuple[list[_Mention], list[Token]]:
    """The noun phrases in order, with clothes folded into their wearers, and the words after."""
    mentions: list[_Mention] = []
    position = 0
    for span in noun_phrases(tokens):
        lead, chunk, position = (
            tokens[position : span.start],
            tokens[span.start : span.stop],
            span.stop,
        )
        phrase, link = phrase_of(chunk), _lemmas(lead)
        last = mentions[-1] if mentions else None
        bare = chunk[-1].tag == "JJ" and phrase.head not in lexicon.PLACES
        if last and link == ("of",) and tokens[last.index].word in lexicon.QUANTITIES:
            count = Count(lexicon.QUANTITIES[tokens[last.index].word])
            last.phrase, last.index = replace(phrase, count=count), position - 1
        elif last and last.lead and last.phrase.text in ("hand", "hands") and link in _BY_HAND:
            last.phrase, last.index = phrase, position - 1  # "holds the hand of a child"
        elif (
            last
            and link in _DRESSING
            and (phrase.head in lexicon.WORN_ON or (bare and link) or link == ("wear",))
        ):
            worn = phrase
            if bare:
                worn = replace(phrase, text=f"{phrase.text} clothes".strip(), head="clothes")
            # In "a man on a horse wearing a hat", the hat is the man's.
            wearer = next(
                (m for m in reversed(mentions) if m.phrase.is_person and "wear" in link), last
            )
            wearer.phrase = replace(wearer.phrase, wears=(*wearer.phrase.wears, worn))
        elif last and bare and not link:  # "the car is red"
            last.phrase = replace(
                last.phrase,
                text=f"{phrase.text} {last.phrase.text}".strip(),
                colours=phrase.colours + last.phrase.colours,
                denied_colours=phrase.denied_colours + last.phrase.denied_colours,
            )
        else:
            mentions.append(_Mention(lead, phrase, position - 1, position))
        mentions[-1].end = position
    return mentions, tokens[position:]


def phrase_of(chunk: Sequence[Token]) -> Phrase:
    owner_end = max((i + 1 for i, token in enumerate(chunk) if token.tag == "POS"), default=0)
    own = chunk[owner_end:]
    denied = [t.word.removeprefix(lexicon.DENIED) for t in own if t.word.startswith(lexicon.DENIED)]
    kept = [t for t in own if t.tag not in ("DT", "NO", "CD", "PUNCT")]
    words = [t.word for t in kept if t.word != "other" and not t.word.startswith(lexicon.DENIED)]
    words = [w for w in words if not denied or w not in ("or", "nor", "and")]
    head = words[-1] if words else kept[-1].word
    # A colour as the noun ("an orange") or of a part ("white-haired") is not the thing's colour.
    modifiers = words if kept[-1].tag == "JJ" and chunk[0].word not in ("a", "an") else words[:-1]
    names = [
        name
        for word in modifiers
        if not word.endswith("ed") or word == "red"
        for name in word.split("-")
    ]
    if head == "crowd":
        return Phrase("people", "people", count=Count(lexicon.QUANTITIES[head]), is_plural=True)
    return Phrase(
        " ".join(words) if words or denied else head,
        head,
        colours=_colours(names),
        denied_colours=_colours(denied),
        count=_count(own),
        is_plural=kept[-1].tag == "NNS" or head in lexicon.IRREGULAR_PLURALS,
    )


def _colours(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(lexicon.COLOUR_OF[w] for w in words if w in lexicon.COLOUR_OF))


def _count(chunk: Sequence[Token]) -> Count:
    for token in chunk:
        if token.word in ("single", "lone"):
            return Count(1, exact=True)
        if token.tag == "CD" and token.word in lexicon.QUANTITIES:
            return Count(lexicon.QUANTITIES[token.word])
        if token.tag == "CD" and not _is_name(token, chunk):
            if is_too_many(token, chunk):
                return Count(lexicon.QUANTITIES["crowd"])
            return Count(max(_number(token), 1), exact=not token.word.endswith("_or_more"))
    return Count()


def is_too_many(token: Token, chunk: Sequence[Token]) -> bool:
    """Does this word of a noun phrase ask for more things than can be counted?"""
    if token.tag != "CD" or token.word in lexicon.QUANTITIES:
        return token.word in ("dozens", "hundreds", "thousands")
    return _number(token) > MOST_COUNTED and not _is_name(token, chunk)


def _is_name(token: Token, chunk: Sequence[Token]) -> bool:
    """As in "the 42 bus"."""
    is_one = chunk[-1].tag == "NN" and chunk[-1].word not in lexicon.IRREGULAR_PLURALS
    return _number(token) > 1 and is_one and chunk[0].word in ("a", "an", "the")


def _number(token: Token) -> int:
    """A large number that is spelt out is only known to be too many."""
    word = token.word.removesuffix("_or_more")
    return int(word) if word.isdecimal() else lexicon.NUMBERS.get(word, MOST_COUNTED + 1)
