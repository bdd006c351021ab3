"""Nouns matched with the class names of a detector that has a fixed list of them.

A region's embedding starts with the probability of each of the C classes, and then that of its
likeliest. So a noun's embedding only picks out some of those, and needs no model.
"""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from grounding.kinds import KINDS, NAMES_OF_KIND
from grounding.language.lexicon import PEOPLE

# Set by hand: a noun that no class names gets this share of any region's lead over nothing, which
# leaves it in doubt until the views have judged it.
_UNNAMED_SHARE = 0.7
_KIND_OF = {name: kind for kind, names in NAMES_OF_KIND.items() for name in names} | {
    name: kind  # the rest of COCO's that are not portable
    for kind, names in {
        "animal": "zebra giraffe",
        "furniture": "couch",
        "fixture": "hydrant meter tv microwave mirror",
        "worn": "tie vest",
    }.items()
    for name in names.split()
}


class ClassEncoder:
    """In place of a text tower."""

    def __init__(self, classes: Sequence[str], width: int) -> None:
        self._classes, self._width = list(map(_words, classes)), width

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        return np.stack([self._vector(self._named_by(text)) for text in texts])

    def names_by_kind(self) -> list[NDArray[np.float32]]:
        """The embeddings of each kind's classes."""
        kinds = list(map(_kind_of, self._classes))
        groups = ([[n] for n, own in enumerate(kinds) if own == kind] for kind in KINDS)
        return [np.stack(list(map(self._vector, group or [[]]))) for group in groups]

    def _named_by(self, text: str) -> list[int]:
        """By its last words before any clothes: "a photo of a tall man in red hat" is a person."""
        words = _words(text.partition(" in ")[0])
        classes = list(enumerate(self._classes))
        if whole := [(len(name), n) for n, name in classes if words[-len(name) :] == name]:
            return [n for length, n in whole if length == max(whole)[0]]
        if _kind_of(words) == "person":
            return [n for n, name in classes if _kind_of(name) == "person"]
        return [n for n, name in classes if name[-1:] == words[-1:]]  # "phone" is "cell phone"

    def _vector(self, classes: list[int]) -> NDArray[np.float32]:
        vector = np.zeros(self._width, np.float32)
        vector[classes or len(self._classes)] = 1 if classes else _UNNAMED_SHARE
        return vector


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower()) or [""]


def _kind_of(words: list[str]) -> str:
    if words[-1] in PEOPLE:
        return "person"
    return _KIND_OF.get(" ".join(words)) or _KIND_OF.get(words[-1], "portable")
