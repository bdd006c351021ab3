"""Rows from the table files that people write: CSV, TSV, JSON, JSON Lines and Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import charset_normalizer
import pyarrow as pa
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.storage import Location

_DELIMITERS = (",", ";", "\t", "|")


@dataclass(frozen=True, slots=True)
class TableRow:
    where: str  # such as "queries.csv line 4"
    cells: dict[str, Any]  # by column name, in lower case with underscores


def read_text(file: Location) -> str:
    guess = charset_normalizer.from_bytes(
        _read(file), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1
    ).best()
    if guess is None or "\0" in str(guess):
        raise InputError(f"{file.name} is not text in UTF-8, UTF-16 or Windows-1252.")
    return str(guess).removeprefix("\ufeff")


def read_lines(file: Location) -> Iterator[tuple[str, str]]:
    """Where each line that is not blank stands, and its text."""
    for number, line in enumerate(io.StringIO(read_text(file), newline=None), 1):
        if line.strip():
            yield f"{file.name} line {number}", line.strip()


def read_rows(file: Location, *, key: str) -> list[TableRow]:
    """`key` is the column that must exist. A text file, or a bare JSON string, holds only that."""
    suffix = file.name.rpartition(".")[2].lower()
    if suffix == "txt":
        return [TableRow(where, {key: line}) for where, line in read_lines(file)]
    if suffix in ("csv", "tsv"):
        return _delimited(file, key)
    if suffix in ("jsonl", "ndjson"):
        records = [(where, _json(line, where)) for where, line in read_lines(file)]
    elif suffix in ("json", "parquet"):
        items = _parquet(file) if suffix == "parquet" else _json_items(file)
        records = [(f"{file.name} item {number}", item) for number, item in enumerate(items, 1)]
    else:
        raise InputError(f"{file.name} must end in .txt, .csv, .tsv, .json, .jsonl or .parquet.")
    rows = []
    for where, record in records:
        if not isinstance(record, dict | str):
            raise InputError(f'{where} must be an object with a "{key}", not {record!r}.')
        cells = {key: record} if isinstance(record, str) else record
        rows.append(
            TableRow(where, dict(zip(_names(list(cells), where), cells.values(), strict=True)))
        )
    if rows and not any(key in row.cells for row in rows):
        raise _no_column(file, key, list(rows[0].cells))
    return rows


def _read(file: Location) -> bytes:
    try:
        return file.read()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}.") from error


def _json(text: str, where: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{where} is not valid JSON: {error}.") from error


def _json_items(file: Location) -> list[Any]:
    value = _json(read_text(file), file.name)
    if isinstance(value, dict):  # a list under a name, or one record
        lists = [item for item in value.values() if isinstance(item, list)]
        return lists[0] if len(lists) == 1 else [value]
    return value if isinstance(value, list) else [value]


def _parquet(file: Location) -> list[Any]:
    try:
        return list(pq.read_table(pa.BufferReader(_read(file))).to_pylist())
    except pa.ArrowException as error:
        raise InputError(f"{file.name} is not a Parquet file: {error}") from error


def _delimited(file: Location, key: str) -> list[TableRow]:
    """The header is the first row that has `key`, under the delimiter that splits it most."""
    text = read_text(file)
    readings = []
    for delimiter in _DELIMITERS:
        for index, (_, cells) in enumerate(_split(text, delimiter, strict=False)):
            if key in map(_name, cells):
                readings.append((len(cells), -index, delimiter))
                break
    if not readings:
        first = next((line for line in text.splitlines() if line.strip()), "")
        raise _no_column(file, key, [cell.strip() for cell in re.split(r"[,;\t|]", first)])
    columns, index, delimiter = max(readings, key=lambda reading: reading[:2])
    try:  # a single column has no delimiter, so its commas are text
        (line, header), *body = _split(text, delimiter if columns > 1 else "\x1f", strict=True)[
            -index:
        ]
    except csv.Error as error:
        raise InputError(f"{file.name} has a stray or unclosed quotation mark: {error}.") from error
    names, rows = _names(header, f"{file.name} line {line}"), []
    for line, cells in body:
        where = f"{file.name} line {line}"
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(
                f"{where} has {len(cells)} cells under {len(names)} columns. Put quotation marks "
                f'around a cell that holds a "{delimiter}".'
            )
        if any(cell.strip() for cell in cells) and cells != header:
            rows.append(TableRow(where, dict(zip(names, cells, strict=False))))
    return rows


def _split(text: str, delimiter: str, *, strict: bool) -> list[tuple[int, list[str]]]:
    lines = (line.rstrip(" \n") + "\n" for line in io.StringIO(text, newline=None))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    rows = []
    try:
        for cells in reader:
            rows.append((reader.line_num, cells))
    except csv.Error as error:
        if strict:
            raise csv.Error(f"{error}, at line {rows[-1][0] + 1 if rows else 1}") from error
    return rows


def _name(header: str) -> str:
    return "_".join(re.findall(r"\w+", header.lower()))


def _names(headers: list[str], where: str) -> list[str]:
    names = [_name(header) for header in headers]
    for name in names:
        if name and names.count(name) > 1:
            raise InputError(f'{where} has two columns named "{name}".')
    return names


def _no_column(file: Location, key: str, found: list[str]) -> InputError:
    return InputError(
        f'{file.name} has no "{key}" column (found: {", ".join(found)[:200] or "nothing"}). '
        f'Name the right one "{key}".'
    )
