"""One line of a JSON Lines file of answers, checked against its form."""

from typing import TypeVar

from pydantic import BaseModel, ValidationError

from grounding.errors import InputError
from grounding.io.columns import Columns
from grounding.io.excerpts import excerpt, shown
from grounding.io.json_records import read_json

Record = TypeVar("Record", bound=BaseModel)


def is_json_lines(path: str) -> bool:
    return path.lower().endswith((".jsonl", ".ndjson"))


def read_record(kind: type[Record], line: str, where: str, columns: Columns) -> Record:
    """An error's message starts with `where`."""
    values = read_json(line, where)
    if not isinstance(values, dict):
        raise InputError(f"{where} must be an object, not {shown(values)}.")
    try:
        return kind.model_validate(columns.take(values.items(), where))
    except ValidationError as error:
        problem = error.errors()[0]
        key = excerpt(".".join(map(str, problem["loc"])))
        raise InputError(f"{where}: {key}{' ' if key else ''}{problem['msg']}.") from error
