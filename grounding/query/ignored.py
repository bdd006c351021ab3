"""Telling the user which words of a sentence were ignored, or may have been misread."""

import logging
import warnings
from collections.abc import Sequence

from grounding.errors import InputError
from grounding.language.explaining import describe_note, ignored_words
from grounding.query.queries import Query

_SENTENCES_NAMED = 10
_TIME_FLAGS = "--since and --until of `grounding search`"
log = logging.getLogger(__name__)


def check_ignored(queries: Sequence[Query], *, strict: bool) -> list[list[str]]:
    """Each query's ignored words. Its notes are logged, or with `strict` refused."""
    lines = {query.sentence: line for query in queries if (line := describe_reading(query))}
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
            "%d more sentences have such words; `grounding run --dry-run` lists them",
            len(lines) - _SENTENCES_NAMED,
        )
    return [ignored_words(query.reading) for query in queries]


def warn_of_ignored(query: Query, *, strict: bool = False) -> None:
    """The same for a function of the API, whose caller gets the warning."""
    if line := describe_reading(query, "since= and until= of Archive.search"):
        if strict:
            raise InputError(f"{line}. Reword it, or leave out strict=True.")
        warnings.warn(line, stacklevel=3)


def describe_reading(query: Query, time_options: str = _TIME_FLAGS) -> str:
    """Empty if every word was read as it stands."""
    reading, where = query.reading, f'in "{query.sentence}"'
    lines = [describe_note(note) for note in reading.notes]
    if quoted := ", ".join(f'"{words}"' for words in ignored_words(reading)):
        lines.insert(0, f"nothing judges {quoted} {where}")
    elif lines:
        lines[0] = f"{where}, {lines[0]}"
    if reading.names_a_time:
        lines.append(f"to search by time, use {time_options}")
    return "; ".join(lines)
