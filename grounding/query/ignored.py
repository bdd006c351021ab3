"""Telling the user which words of a job's sentences nothing judges."""

import logging
from collections.abc import Sequence

from grounding.errors import InputError
from grounding.language.explaining import ignored_words
from grounding.query.queries import Query

_SENTENCES_NAMED = 10
log = logging.getLogger(__name__)


def check_ignored(queries: Sequence[Query], *, strict: bool) -> list[list[str]]:
    """Each query's ignored words. They are logged, or with `strict` refused."""
    ignored = [ignored_words(query.reading) for query in queries]
    lines = {
        query.sentence: describe_ignored(query.sentence, words)
        for query, words in zip(queries, ignored, strict=True)
        if words
    }
    if strict and lines:
        first = next(query for query in queries if query.sentence in lines)
        others = f" {len(lines) - 1:,} more sentences have such words." if len(lines) > 1 else ""
        raise InputError(
            f"{first.where}: {lines[first.sentence]}.{others} Reword it, or leave out --strict."
        )
    for line in list(lines.values())[:_SENTENCES_NAMED]:
        log.warning("%s", line)
    if len(lines) > _SENTENCES_NAMED:
        log.warning(
            "%d more sentences have ignored words; job.json lists them",
            len(lines) - _SENTENCES_NAMED,
        )
    return ignored


def describe_ignored(sentence: str, words: Sequence[str]) -> str:
    quoted = ", ".join(f'"{word}"' for word in words)
    return f'nothing judges {quoted} in "{sentence}"'
