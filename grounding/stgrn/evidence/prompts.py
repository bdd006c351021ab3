"""The texts that the two models are asked about a clause."""

import re
from collections.abc import Iterator, Sequence

from grounding.language.lexicon import (
    ADJECTIVES,
    CLOSED_CLASS,
    PARTS_OF_A_PICTURE,
    WORN_ON,
)
from grounding.language.meaning import MOTION_OF_ADJECTIVE
from grounding.language.values import Clause, Denial, Parse, Phrase

_NO_PART_OF_A_NAME = frozenset((*ADJECTIVES, *CLOSED_CLASS, *MOTION_OF_ADJECTIVE))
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
RIVALS = {
    "man": ("woman", "child"),
    "woman": ("man", "child"),
    "adult": ("child",),
    **dict.fromkeys(("child", "boy", "girl", "baby", "toddler"), ("man", "woman")),
}


def phrases_of(clause: Clause) -> list[Phrase]:
    relations = (*clause.parse.relations, *(denial.relation for denial in clause.denials))
    return [p for p in (clause.parse.target, *(r.partner for r in relations if r)) if p]


def colours_of(phrase: Phrase) -> Iterator[tuple[Phrase, tuple[str, ...], bool]]:
    """Each item with its colours, and whether they are denied. Each denied one stands alone."""
    for item in (phrase, *phrase.wears):
        if item.colours:
            yield item, item.colours, False
        yield from ((item, (colour,), True) for colour in item.denied_colours)


def view_texts(clause: Clause) -> Iterator[str]:
    yield from (*whole_and_subject(clause), *place_texts(clause.parse))
    yield from (denied_text(clause, denial) for denial in clause.denials)
    for phrase in phrases_of(clause):
        yield from map(thing_text, (phrase, *phrase.wears))
        yield from (thing_text(item, colours) for item, colours, _ in colours_of(phrase))


def whole_and_subject(clause: Clause) -> tuple[str, str]:
    """Views count badly, so of "three men" they are asked only "men"."""
    if clause.text == clause.subject and (first := clause.parse.tokens[0]).tag == "CD":
        uncounted = clause.text.removeprefix(f"{first.word.replace('_', ' ')} ")
        return uncounted, uncounted
    return clause.text, clause.subject or clause.text


def place_texts(parse: Parse) -> list[str]:
    return [_with_article(p.text) for p in parse.places if p.head not in PARTS_OF_A_PICTURE]


def thing_text(phrase: Phrase, colours: Sequence[str] = ()) -> str:
    """The bare name, or that in these colours. Many sentences then share the text."""
    words = filter(is_part_of_a_name, phrase.text.split()[:-1])
    name = " ".join([" and ".join(colours), *words, plain_head(phrase)]).strip()
    is_plural = phrase.head == "clothes" or (phrase.is_plural and phrase.head in WORN_ON)
    return name if is_plural else _with_article(name)


def is_part_of_a_name(word: str) -> bool:
    """As "fire" is in "fire engine", and as "red" and "long-sleeved" are not."""
    return word not in _NO_PART_OF_A_NAME and "-" not in word


def _with_article(name: str) -> str:
    return f"{'an' if re.match('[aeio]|um', name) else 'a'} {name}"


def denied_text(clause: Clause, denial: Denial) -> str:
    return denial.words if denial.kind == "identity" else f"{clause.text} {denial.words}"


def plain_head(phrase: Phrase) -> str:
    """In the singular, since a plural matches a box around several things."""
    head = _PLAIN_WORDS.get(phrase.head, phrase.head)
    if not phrase.is_plural or head in WORN_ON:
        return head
    return (
        re.sub(r"(?<=ss|sh|ch)es$|(?<=x)es$|(?<=bus)es$|s$", "", re.sub(r"ies$", "y", head)) or head
    )


def detector_texts(phrase: Phrase) -> tuple[tuple[str, ...], ...]:
    """The detector's texts for the noun, the description and the noun's rivals."""
    head = plain_head(phrase)
    named = phrase.text.removesuffix(phrase.head) + head
    described = tuple(f"{named} in {worn.text}" for worn in phrase.wears) or (named,)
    return (
        ("man", "woman") if head == "adult" else (head,),
        described,
        RIVALS.get(head, (head,)),
    )
