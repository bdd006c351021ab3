"""A sentence made ready for matching: interpreted, and its phrases embedded, once a job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from grounding.language.meaning import Meaning, interpret
from grounding.language.values import Parse, Phrase

Vector = NDArray[np.float32]
TextEncoder = Callable[[Sequence[str]], NDArray[np.float32]]

_PROMPTS = ("a photo of a {}", "a photo of the small {}", "{}")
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
_OUTFITS = ("black jacket", "white shirt", "blue clothes", "red sweater", "grey coat", "green top")
_AGES = {
    "man": ("woman", "child"),
    "woman": ("man", "child"),
    "adult": ("child",),
    **dict.fromkeys(("child", "boy", "girl", "baby", "toddler"), ("man", "woman")),
}


@dataclass(frozen=True, slots=True)
class EncodedPhrase:
    phrase: Phrase
    noun: Vector  # the bare name: "man"
    described: Vector  # all that is said of its looks: "tall man in red hat"
    usual: Vector  # a like description of no one in particular: "man in grey shirt", and so on
    contrast: Vector  # the name less its rivals: "man" less "woman" and "child"; else zero


@dataclass(frozen=True, slots=True)
class EncodedSentence:
    parse: Parse
    meaning: Meaning
    target: EncodedPhrase | None
    partner: EncodedPhrase | None


def encode_sentences(parses: Sequence[Parse], encode: TextEncoder) -> list[EncodedSentence]:
    phrases = {phrase for p in parses for phrase in (p.target, p.partner) if phrase}
    texts = sorted({text for phrase in phrases for texts in _texts(phrase) for text in texts})
    vectors = dict(zip(texts, embed_names(texts, encode), strict=True)) if texts else {}

    @cache
    def encoded(phrase: Phrase | None) -> EncodedPhrase | None:
        if phrase is None:
            return None
        noun, described, usual, rivals = (
            np.mean([vectors[text] for text in group], 0) for group in _texts(phrase)
        )
        return EncodedPhrase(phrase, noun, described, usual, noun - rivals)

    return [EncodedSentence(p, interpret(p), encoded(p.target), encoded(p.partner)) for p in parses]


def embed_names(names: Sequence[str], encode: TextEncoder) -> NDArray[np.float32]:
    """[len(names), D]: the mean over a few prompts, which is steadier than any one."""
    vectors = encode([prompt.format(name) for name in names for prompt in _PROMPTS])
    return np.asarray(vectors.reshape(len(names), len(_PROMPTS), -1).mean(1), np.float32)


def _texts(phrase: Phrase) -> tuple[tuple[str, ...], ...]:
    """The texts for the noun, the description, the usual description and the noun's rivals."""
    head = _PLAIN_WORDS.get(phrase.head, phrase.head)
    named = phrase.text.removesuffix(phrase.head) + head
    described = tuple(f"{named} in {worn.text}" for worn in phrase.wears) or (named,)
    rivals = _AGES.get(head, (head,))
    own = ("man", "woman") if head == "adult" else (head,)
    usual = tuple(f"{head} in {outfit}" for outfit in _OUTFITS) if phrase.wears else described
    return own, described, usual, rivals
