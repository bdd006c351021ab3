"""Which model takes the second look, and at how many hits."""

import os
from dataclasses import dataclass, field

from grounding.errors import InputError
from grounding.extras import require_extra
from grounding.io.excerpts import shown
from grounding.io.web import is_web_address

DEFAULT_MODEL = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
KEY_VARIABLE = "GROUNDING_VERIFIER_KEY"
_USUAL_LIMIT = 20


@dataclass(frozen=True, slots=True)
class VerifierSettings:
    place: str  # a hub id, a folder, or a server's URL
    model: str | None  # one of that server's
    limit: int  # hits of each sentence
    key: str = field(default="", repr=False, compare=False)

    @property
    def is_server(self) -> bool:
        return "://" in self.place


def verifier_settings(
    verify: bool, place: str | None, model: str | None, limit: int | None
) -> VerifierSettings | None:
    """From what a user gave. None unless they asked for a second look."""
    if not verify:
        if place or model or limit is not None:
            raise InputError("the verifier is off unless you ask for it: add --verify.")
        return None
    if limit is not None and not (isinstance(limit, int) and limit > 0):
        raise InputError(f"the verify limit is {shown(limit)}; it must be a whole number from 1.")
    key = os.environ.get(KEY_VARIABLE, "").strip()
    settings = VerifierSettings(place or DEFAULT_MODEL, model, limit or _USUAL_LIMIT, key)
    if settings.is_server:
        _check_address(settings.place)
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds a character that no key has.")
    elif model:
        raise InputError("--verifier-model names a server's model. Give its URL as --verifier.")
    return settings


def require_usable(settings: VerifierSettings) -> None:
    """Refuse now what would fail at the first hit. A server that is down is no such thing."""
    if not settings.is_server:
        require_extra("verify", "a verifier on this machine")
        from grounding.query.verifying.local import model_files

        model_files(settings.place).download()


def _check_address(url: str) -> None:
    """The errors do not repeat it, since it may hold a secret."""
    if any(mark in url for mark in "@?#"):
        raise InputError(
            "the verifier's URL is stored with a job, so it may hold no password or query. Put a "
            f"key in {KEY_VARIABLE}."
        )
    if not is_web_address(url):
        raise InputError("the verifier's URL must be like http://localhost:8000/v1.")
