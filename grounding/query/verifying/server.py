"""A vision-language model behind an OpenAI-compatible server, such as vLLM, llama.cpp or Ollama.

Requests go to the address that was given and nowhere else: through no proxy and no redirect.
"""

import base64
import io
import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import urllib3
from PIL.Image import Image

from grounding.io.excerpts import excerpt
from grounding.io.web import cause_of
from grounding.query.verifying.chat import (
    TOP_TOKENS,
    VerifierDownError,
    VerifierError,
    word_of,
    yes_against_no,
)
from grounding.query.verifying.settings import KEY_VARIABLE, VerifierSettings

CALLS_AT_ONCE = 4
_TIMEOUT = urllib3.Timeout(connect=10, read=300)  # a server on a CPU takes minutes over four calls
_BUSY = (408, 429, 500, 502, 503, 504)
_RETRY = urllib3.Retry(
    total=4,
    connect=1,
    read=1,
    status_forcelist=_BUSY,
    allowed_methods=None,
    backoff_factor=0.5,
    retry_after_max=60,
    raise_on_status=False,
)
_WORD_ODDS = {"yes": 2.0, "no": -2.0}  # set by hand, for a server that gives no probabilities


class _RefusedError(VerifierError):
    """The server does not take something in the request."""


class ServerModel:
    def __init__(self, settings: VerifierSettings) -> None:
        self._settings, url = settings, settings.place.rstrip("/").removesuffix("/chat/completions")
        self._url = url if urllib3.util.parse_url(url).path else f"{url}/v1"
        headers = {"Authorization": f"Bearer {settings.key}"} if settings.key else {}
        self._http = urllib3.PoolManager(
            headers=headers, maxsize=CALLS_AT_ONCE, timeout=_TIMEOUT, retries=_RETRY
        )
        self._takes_several = self._gives_logprobs = True  # until it says otherwise

    @cached_property
    def name(self) -> str:
        if self._settings.model:
            return self._settings.model
        try:
            names = [str(model["id"]) for model in self._request("GET", "models")["data"]]
        except (KeyError, TypeError, _RefusedError):
            names = []
        if len(names) != 1:
            listed = excerpt(", ".join(names) or "none that it lists", 200)
            raise VerifierDownError(
                f"name one of the server's models ({listed}) as --verifier-model"
            )
        return names[0]

    def log_odds(self, pictures: Sequence[Image], question: str) -> float:
        text, likeliest = self._chat(pictures, question, tokens=3, with_logprobs=True)
        if likeliest:
            return yes_against_no(likeliest)
        if (word := word_of(next(iter(text.split()), ""))) not in _WORD_ODDS:
            raise VerifierError("the verifier said neither yes nor no")
        return _WORD_ODDS[word]

    def reply(self, pictures: Sequence[Image], question: str) -> str:
        return self._chat(pictures, question, tokens=12, with_logprobs=False)[0]

    def _chat(
        self, pictures: Sequence[Image], question: str, *, tokens: int, with_logprobs: bool
    ) -> tuple[str, list[tuple[str, float]]]:
        """The text, and the likeliest tokens in the place of its first word."""
        shown = pictures if self._takes_several else pictures[:1]
        content = [*map(_as_content, shown), {"type": "text", "text": question}]
        body = {"model": self.name, "messages": [{"role": "user", "content": content}]}
        extra: dict[str, Any] = {"max_tokens": tokens, "temperature": 0}
        if with_logprobs and self._gives_logprobs:
            extra |= {"logprobs": True, "top_logprobs": TOP_TOKENS}
        try:
            return _read_choice(self._request("POST", "chat/completions", body | extra))
        except _RefusedError as error:
            if "logprobs" in extra and re.search(r"log.?prob", str(error), re.IGNORECASE):
                self._gives_logprobs = False
            elif len(shown) > 1:  # vLLM's limit was once one picture, and a context may be short
                self._takes_several = False
            else:
                raise
        return self._chat(pictures, question, tokens=tokens, with_logprobs=with_logprobs)

    def _request(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        try:
            answer = self._http.request(method, f"{self._url}/{path}", json=body, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            raise VerifierDownError(f"the verifier's server {cause_of(error)}") from None
        if answer.status in (401, 403):  # its words may quote the key
            raise VerifierDownError(f"the verifier's server wants another key in {KEY_VARIABLE}")
        if answer.status != 200:
            words = answer.data.decode(errors="replace")
            words = words.replace(self._settings.key, "…") if self._settings.key else words
            kind = _RefusedError if answer.status in (400, 413, 422) else VerifierDownError
            raise kind(f"the verifier's server said {answer.status}: {excerpt(words, 200)}")
        try:
            return answer.json()
        except ValueError:
            raise VerifierDownError("the verifier's server does not answer in JSON") from None


def _read_choice(answer: Any) -> tuple[str, list[tuple[str, float]]]:
    try:
        choice = answer["choices"][0]
        places = (choice.get("logprobs") or {}).get("content") or []
        first: Any = next((place for place in places if word_of(place["token"])), {})
        likeliest = [(t["token"], float(t["logprob"])) for t in first.get("top_logprobs") or []]
        return str(choice["message"]["content"] or ""), likeliest if len(likeliest) > 1 else []
    except (LookupError, TypeError, ValueError, AttributeError):
        raise VerifierError("the verifier's server gave no chat completion") from None


def _as_content(picture: Image) -> dict[str, Any]:
    picture.save(data := io.BytesIO(), "JPEG", quality=92)
    url = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
