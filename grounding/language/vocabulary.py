"""Words as STGRN's text encoder sees them."""

from collections.abc import Sequence

from grounding.language.values import Parse

# A word with no embedding of its own is known by its part of speech. Id 0 pads.
_CLASSES = ("", "NN", "JJ", "VB", "IN", "DT", "other")
RESERVED_IDS = len(_CLASSES)


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self._ids = {word: RESERVED_IDS + index for index, word in enumerate(words)}

    def encode(self, parse: Parse) -> list[int]:
        return [
            self._ids.get(token.lemma)
            or _CLASSES.index(token.tag[:2] if token.tag[:2] in _CLASSES else "other")
            for token in parse.tokens
        ]
