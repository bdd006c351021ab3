"""One call of the verifier's model. This is the part that reads pixels, and may run on any node."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from grounding.io.storage import Location
from grounding.query.verifying.chat import ChatModel, VerifierError
from grounding.query.verifying.pictures import KeyBox, pictures_of
from grounding.query.verifying.server import ServerModel
from grounding.query.verifying.settings import VerifierSettings
from grounding.video.content import holds_content


@dataclass(frozen=True, slots=True)
class Footage:
    address: str
    content_hash: str
    modified_ns: int | None  # if it is known, the file need not be hashed whole


@dataclass(frozen=True, slots=True)
class Call:
    kind: Literal["log_odds", "reply"]
    footage: Footage
    keys: tuple[KeyBox, ...]
    question: str


class Caller:
    def __init__(self, settings: VerifierSettings, threads: int = 0) -> None:
        self._settings, self._threads = settings, threads

    def call(self, call: Call) -> float | str:
        """Raises `GroundingError` or `OSError`."""
        footage, place = call.footage, Location.parse(call.footage.address)
        if not place.exists():
            raise VerifierError("the video is offline")
        if not holds_content(place, footage.content_hash, footage.modified_ns):
            raise VerifierError("the file now holds other footage")
        pictures = pictures_of(place, call.keys)
        ask = self._model.log_odds if call.kind == "log_odds" else self._model.reply
        return ask(pictures, call.question)

    @cached_property
    def _model(self) -> ChatModel:
        if self._settings.is_server:
            return ServerModel(self._settings)
        from grounding.query.verifying.local import LocalModel

        return LocalModel(self._settings.place, self._threads)
