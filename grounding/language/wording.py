"""Tokens put back into words, for the models' text encoders."""

from collections.abc import Sequence

from grounding.language import lexicon
from grounding.language.values import Token

_LINKS = ("BE", "DO", "WP", "IN", "CC", "PUNCT")


def text_of(tokens: Sequence[Token]) -> str:
    """Denied colours are left out."""
    kept = without(tokens, [token.word.startswith(lexicon.DENIED) for token in tokens])
    text = " ".join(token.word.replace("_", " ") for token in kept)
    return text.replace(" ,", ",").replace(" '", "'")


def without(tokens: Sequence[Token], unwanted: Sequence[bool]) -> list[Token]:
    """Drop these adjectives, with any words that led only to them: "a car that is red"."""
    kept: list[Token] = []
    for place, token in enumerate(tokens):
        if not unwanted[place]:
            kept.append(token)
            continue
        while kept and kept[-1].tag in ("CC", "PUNCT") and place > 1 and unwanted[place - 2]:
            kept.pop()
        following = [t.tag for t in tokens[place + 1 : place + 3]]
        if following[:1] in (["NN"], ["NNS"], ["JJ"]) or following == ["CC", "JJ"]:
            continue
        while len(kept) > 1 and (kept[-1].tag in _LINKS or kept[-1].lemma in ("wear", "dress")):
            kept.pop()
    return kept
