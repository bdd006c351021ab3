"""The refiner: a tube goes in, and comes out with the verifier's opinion in its score."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from grounding.errors import GroundingError, InputError
from grounding.extractors.hub import open_model
from grounding.geometry import sigmoid
from grounding.index.checks import StoredChecks
from grounding.index.entries import DamagedEntryError
from grounding.index.store import IndexEntry
from grounding.language.values import Reading
from grounding.query.verifying.calls import Call, Footage
from grounding.query.verifying.chat import VerifierDownError, VerifierError
from grounding.query.verifying.pictures import WHOLE_PICTURE, key_boxes
from grounding.query.verifying.questions import AnswerGrounder, answered, is_question
from grounding.query.verifying.scores import join_for
from grounding.query.verifying.server import CALLS_AT_ONCE, ServerModel
from grounding.query.verifying.settings import VerifierSettings
from grounding.stgrn.tubes.joining import is_same_hit
from grounding.stgrn.tubes.judged import JudgedHits
from grounding.stgrn.tubes.values import ANSWER, PartScore, Tube

_VERSION = 1  # it rises when the same call would show the model other pictures
_HOLDS = 'Does this show "{}"? Answer yes or no.'
_NAMES = "{}? Answer with one noun."
_REST_S = 60.0  # after a failure, before the same thing is tried again
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Candidate:
    footage: Footage
    sentence: str
    reading: Reading
    tube: Tube
    entry: Callable[[], IndexEntry]  # called only for a question
    judged: JudgedHits = field(default_factory=JudgedHits)


class _NotYetError(Exception):
    """The answer is not stored."""


def least_checked(reading: Reading, threshold: float) -> float:
    """A near miss may be lifted. A question's own score says little, since it names no thing."""
    return 0.0 if is_question(reading) else threshold / 2


class Verifier:
    """Any thread may call it. A hit that cannot be checked stays as it is, with a note."""

    def __init__(
        self,
        settings: VerifierSettings,
        checks: StoredChecks,
        call: Callable[[Call], float | str],
        ground_answer: AnswerGrounder,
    ) -> None:
        self.settings, self.threads = settings, CALLS_AT_ONCE if settings.is_server else 1
        self._checks, self._call, self._ground_answer = checks, call, ground_answer
        # When each thing failed, and why: a call, or None for the verifier as a whole.
        self._failures: dict[Call | None, tuple[float, str]] = {}
        self._said: set[str] = set()

    def refine(self, candidate: Candidate) -> Tube:
        return self._refined(candidate, may_call=True)

    def refine_if_known(self, candidate: Candidate) -> Tube | None:
        """None if that would take a call."""
        try:
            return self._refined(candidate, may_call=False)
        except _NotYetError:
            return None

    def calls_for(self, candidate: Candidate) -> int:
        return 0 if self.refine_if_known(candidate) else 1 + is_question(candidate.reading)

    def _refined(self, candidate: Candidate, *, may_call: bool) -> Tube:
        tube, statement, noun = candidate.tube, candidate.sentence.strip().rstrip("."), None
        try:
            if is_question(candidate.reading):
                tube, statement, noun = self._with_answer(candidate, may_call)
            call = Call("log_odds", candidate.footage, key_boxes(tube), _HOLDS.format(statement))
            log_odds = float(self._answer(call, may_call))
        except VerifierError as error:
            if (cause := str(error)) not in self._said:
                self._said.add(cause)
                log.warning("some hits are not verified: %s", cause)
            return replace(candidate.tube, note=f"not verified: {cause}")
        verified = float(sigmoid(np.array(log_odds)))
        parts = (PartScore(ANSWER + noun, verified), *tube.parts) if noun else tube.parts
        score = join_for(self._model).score(tube.score, log_odds)
        return replace(tube, score=score, parts=parts, verified=verified, note=None)

    def _with_answer(self, candidate: Candidate, may_call: bool) -> tuple[Tube, str, str | None]:
        """The tube and the statement to check, and the noun if one was named and grounded."""
        tube = candidate.tube
        frames = tuple((time_s, *WHOLE_PICTURE) for time_s, *_ in key_boxes(tube))
        question = _NAMES.format(candidate.sentence.strip().rstrip("?."))
        reply = self._answer(Call("reply", candidate.footage, frames, question), may_call)
        if named := answered(candidate.reading, str(reply)):
            noun, reading = named
            range_s = tube.start_s, tube.end_s  # the model has seen no other time
            try:
                found = self._ground_answer(candidate.entry(), reading, range_s)
            except (OSError, DamagedEntryError) as error:
                raise VerifierError("the index lacks the video") from error
            statement = reading.alternatives[0].text
            if found and is_same_hit(found, tube):
                return tube, statement, noun
            # Another thing must fit better. A verdict on it stands, whatever the verifier says.
            is_open = found and any(part is found for part in candidate.judged.rest_of(found))
            if found and is_open and found.score > tube.score:
                return found, statement, noun
        return tube, candidate.reading.alternatives[0].text, None

    def _answer(self, call: Call, may_call: bool) -> float | str:
        if "_model" not in vars(self):
            self._raise_recent_failure(None)
        try:
            key = _VERSION, self._model, call.kind, call.keys, call.question
        except VerifierError as error:
            raise self._failure(None, error) from error
        if (answer := self._checks.get(call.footage.content_hash, key)) is not None:
            return answer
        self._raise_recent_failure(None)
        self._raise_recent_failure(call)
        if not may_call:
            raise _NotYetError
        try:
            answer = self._call(call)
        except (GroundingError, OSError) as error:
            is_down = isinstance(error, VerifierDownError | InputError)
            raise self._failure(None if is_down else call, error) from error
        self._checks.put(call.footage.content_hash, key, answer)
        return answer

    def _failure(self, what: Call | None, error: Exception) -> VerifierError:
        self._failures[what] = time.monotonic(), str(error)
        return VerifierError(str(error))

    def _raise_recent_failure(self, what: Call | None) -> None:
        at, cause = self._failures.get(what, (-np.inf, ""))
        if time.monotonic() - at < _REST_S:
            raise VerifierError(cause)

    @cached_property
    def _model(self) -> str:
        if self.settings.is_server:
            return f"{ServerModel(self.settings).name} at {self.settings.place}"
        return str(open_model(self.settings.place).identity(_VERSION))
