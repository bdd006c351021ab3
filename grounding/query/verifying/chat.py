"""What the verifier needs of a vision-language model."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from PIL.Image import Image

from grounding.errors import GroundingError

TOP_TOKENS = 20  # the most that OpenAI's API and vLLM give
_SUREST = 20.0  # log odds; servers write -9999 for a token that cannot come


class VerifierError(GroundingError):
    """The model gave no usable answer. The message holds no address and no key."""


class VerifierDownError(VerifierError):
    """The next hit would fare no better."""


class ChatModel(Protocol):
    def log_odds(self, pictures: Sequence[Image], question: str) -> float:
        """Of "yes" against "no"."""

    def reply(self, pictures: Sequence[Image], question: str) -> str:
        """A few words."""


def word_of(token: str) -> str:
    return token.strip(" \n*.,!▁Ġ").lower()


def yes_against_no(likeliest: Iterable[tuple[str, float]]) -> float:
    """From first tokens and their log probabilities. An unlisted word gets the least of those."""
    tokens = [(word_of(token), value) for token, value in likeliest]
    yes, no = ([value for word, value in tokens if word == own] for own in ("yes", "no"))
    if not (yes or no):
        raise VerifierError("the verifier said neither yes nor no")
    least = [min(value for _, value in tokens)]
    odds = np.logaddexp.reduce(yes or least) - np.logaddexp.reduce(no or least)
    return float(np.clip(np.nan_to_num(odds), -_SUREST, _SUREST))
