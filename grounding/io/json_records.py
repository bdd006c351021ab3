"""JSON as users write it, and the records in it."""

import json
from typing import Any

from grounding.errors import InputError
from grounding.io.columns import Column, Columns, plain_name
from grounding.io.excerpts import excerpt

# What a list of bare sentences is called. A list of another name may be one record's tags.
_LIST_NAMES = frozenset(
    """sentence sentences query queries question questions prompts captions descriptions phrases
    texts searches items data rows records list""".split()
)
_TAG_NAMES = frozenset("tag tags keywords labels categories videos cameras files".split())


def parse_json(text: str) -> Any:
    """Any fault is a `ValueError` with a short message."""
    try:
        return json.loads(text, object_pairs_hook=_object)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_json(text: str, where: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        advice = " JSON Lines has one whole record on each line." if text in ("[", "{") else ""
        raise InputError(f"{where} is not valid JSON: {error}.{advice}") from error


def records_in(value: Any, key: Column, columns: Columns) -> list[Any]:
    """A file holds a list of records, one record, or an object with the list under some name."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = [name for name, item in value.items() if isinstance(item, list)]
    others = {name: item for name, item in value.items() if name not in lists}
    if len(lists) != 1 or any(map(key.is_named, others)):
        return [value]
    items, words = value[lists[0]], plain_name(lists[0]).split("_")
    if not (
        _LIST_NAMES.intersection(words)
        or any(isinstance(item, dict) and any(map(key.is_meant, item)) for item in items)
        or not (_TAG_NAMES.intersection(words) or any(map(key.is_meant, others)))
    ):
        return [value]
    shared = {}  # such as the one video that a list of sentences is about
    for name, item in others.items():
        column = columns.meaning(name)
        if column and column.is_named(name) and column.name != "id":
            shared[name] = item
        else:
            columns.pass_over(name)
    records = ({key.name: item} if isinstance(item, str) else item for item in items)
    return [_with(shared, item, columns) if isinstance(item, dict) else item for item in records]


def _with(shared: dict[str, Any], record: dict[str, Any], columns: Columns) -> dict[str, Any]:
    own = set(map(columns.meaning, record))
    return {
        name: item for name, item in shared.items() if columns.meaning(name) not in own
    } | record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values and values[name] != value:
            raise ValueError(f'"{excerpt(name)}" is given twice')
        values[name] = value
    return values
