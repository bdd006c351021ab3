"""Words as STGRN's text encoder sees them."""

from collections.abc import Sequence

from grounding.language.values import Parse, Token

# A word with no embedding of its own is known by its part of speech. Id 0 pads.
_CLASS_IDS = {"NN": 1, "JJ": 2, "VB": 3, "IN": 4, "DT": 5}
_OTHER_ID = 6
RESERVED_IDS = 7


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._ids = {word: RESERVED_IDS + index for index, word in enumerate(words)}

    def id_of(self, token: Token) -> int:
        return self._ids.get(token.lemma) or _CLASS_IDS.get(token.tag[:2], _OTHER_ID)

    def encode(self, parse: Parse) -> list[int]:
        return [self.id_of(token) for token in parse.tokens]
