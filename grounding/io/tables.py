"""Rows from the table files that people write: CSV, TSV, JSON, JSON Lines and Parquet."""

import csv
import io
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.parquet as pq

from grounding.errors import InputError
from grounding.io.columns import Column, Columns, plain_name
from grounding.io.excerpts import excerpt, shown
from grounding.io.json_records import read_json, records_in
from grounding.io.storage import Location

_DELIMITERS = (",", ";", "\t", "|")
# What Windows and spreadsheets save. Each further candidate takes some short files from these.
_UNICODE = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32".split()
CODE_PAGES = (
    "cp1252 cp1250 cp1251 cp1253 cp1254 cp1255 cp1256 cp932 cp949 gb18030 big5hkscs".split()
)
_WHOLE_RECORD = re.compile(rb"^(?!.*\0{8})[^{\n]*\{.*\}[\0 ]?\r?\0?$\n?", re.MULTILINE)
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class TableRow:
    where: str  # such as "queries.csv line 4"
    cells: dict[str, Any]  # by the column's own name


def read_text(file: Location, *, quiet: bool = False) -> str:
    """`quiet` is for a first look at a file that will be read again."""
    data = _read(file)
    encoding, refusal = _encoding(file, data), _not_text(file)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:  # it was cut off within a character
        raise refusal from error
    if "\0" in text:
        raise refusal
    if encoding in CODE_PAGES and not text.isascii() and not quiet:
        _warn_of_guess(file, encoding, text)
    return text


def read_lines(file: Location, *, quiet: bool = False) -> Iterator[tuple[str, str]]:
    """Where each line that is not blank stands, and its text."""
    return _lines(file, read_text(file, quiet=quiet))


def records_encoding(file: Location, data: bytes) -> str:
    """Of JSON Lines. A line that was cut short or spoilt has no say in it."""
    return _encoding(file, b"".join(_WHOLE_RECORD.findall(data)) or b"{}")


def read_record_lines(file: Location) -> Iterator[tuple[str, str]]:
    """As `read_lines`, for JSON Lines of which some may be damaged. Those spoil no others."""
    data = _read(file)
    text = data.decode(encoding := records_encoding(file, data), "replace")
    if encoding in CODE_PAGES and not text.isascii():
        _warn_of_guess(file, encoding, text)
    return _lines(file, text)


def read_rows(file: Location, *, key: str, columns: Sequence[Column] = ()) -> list[TableRow]:
    """`key` is the column that must exist. A text file, or a bare JSON string, holds only that.

    Any column of the file that is none of `columns` is named in a warning.
    """
    required = next((column for column in columns if column.name == key), Column(key))
    known = Columns([required, *(c for c in columns if c is not required)], file.name)
    suffix = file.name.rpartition(".")[2].lower()
    if suffix == "txt":
        return [TableRow(where, {key: line}) for where, line in read_lines(file)]
    if suffix in ("csv", "tsv"):
        rows = _delimited(file, required, known)
    elif suffix in ("jsonl", "ndjson"):
        records = [(where, read_json(line, where)) for where, line in read_lines(file)]
        rows = _from_records(file, records, key, known)
    elif suffix in ("json", "parquet"):
        items = (
            _parquet(file)
            if suffix == "parquet"
            else records_in(read_json(read_text(file), file.name), required, known)
        )
        records = [(f"{file.name} item {number}", item) for number, item in enumerate(items, 1)]
        rows = _from_records(file, records, key, known)
    else:
        raise InputError(f"{file.name} must end in .txt, .csv, .tsv, .json, .jsonl or .parquet.")
    known.warn_of_unused()
    return rows


def _lines(file: Location, text: str) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.strip():
            yield f"{file.name} line {number}", line.strip()


def _encoding(file: Location, data: bytes) -> str:
    encoding = chardet.detect(
        data,
        max_bytes=len(data) + 1,
        include_encodings=_UNICODE + CODE_PAGES,
        compat_names=False,
        no_match_encoding=None,
    )["encoding"]
    if encoding is None:
        raise _not_text(file)
    return encoding


def _not_text(file: Location) -> InputError:
    return InputError(f"{file.name} is not text in a known encoding. Save it as UTF-8.")


def _read(file: Location) -> bytes:
    try:
        return file.read()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror or error}.") from error


def _warn_of_guess(file: Location, encoding: str, text: str) -> None:
    lines = enumerate(io.StringIO(text, newline=None), 1)
    number, line = next((number, line) for number, line in lines if not line.isascii())
    first = next(place for place, letter in enumerate(line) if not letter.isascii())
    log.warning(
        'the encoding of %s is a guess, %s, in which line %d reads "%s". If those are not its '
        "letters, save the file as UTF-8",
        file.name,
        encoding,
        number,
        line[max(first - 60, 0) : first + 60].strip(),
    )


def _from_records(
    file: Location, records: list[tuple[str, Any]], key: str, columns: Columns
) -> list[TableRow]:
    rows = []
    for where, record in records:
        if not isinstance(record, dict | str):
            raise InputError(f'{where} must be an object with a "{key}", not {shown(record)}.')
        cells = {key: record} if isinstance(record, str) else record
        rows.append(TableRow(where, columns.take(cells.items(), where)))
    if rows and not any(key in row.cells for row in rows):
        raise _no_column(file, key, list(records[0][1]))
    return rows


def _parquet(file: Location) -> list[Any]:
    try:
        return list(pq.read_table(pa.BufferReader(_read(file))).to_pylist())
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.name} is not a Parquet file: {excerpt(str(error))}") from error
    except (OverflowError, ValueError) as error:
        raise InputError(
            f"{file.name} holds a value that cannot be read: {excerpt(str(error))}."
        ) from error


def _delimited(file: Location, key: Column, columns: Columns) -> list[TableRow]:
    text = read_text(file)
    found = _find_header(text, key.is_named) or _find_header(text, key.is_meant)
    if not found:
        first = next((line for line in text.splitlines() if line.strip()), "")
        raise _no_column(file, key.name, [cell.strip() for cell in re.split(r"[,;\t|]", first)])
    index, delimiter = found
    try:
        (line, header), *body = _split(text, delimiter, strict=True)[index:]
    except csv.Error as error:
        raise InputError(f"{file.name} has a stray or unclosed quotation mark: {error}.") from error
    for name, count in Counter(map(plain_name, header)).items():
        if name and count > 1:
            raise InputError(f'{file.name} line {line} has two columns named "{excerpt(name)}".')
    rows = []
    for line, cells in body:
        where = f"{file.name} line {line}"
        if any(cell.strip() for cell in cells[len(header) :]):
            raise InputError(
                f"{where} has {len(cells)} cells under {len(header)} columns. Put quotation marks "
                f'around a cell that holds a "{delimiter}".'
            )
        if any(cell.strip() for cell in cells) and cells != header:
            named = (
                (name.strip() or f"column {number}", cell)
                for number, (name, cell) in enumerate(zip(header, cells, strict=False), 1)
                if name.strip() or cell.strip()
            )
            rows.append(TableRow(where, columns.take(named, where)))
    for name in header:  # also those that no row reaches
        if name.strip() and not columns.meaning(name):
            columns.pass_over(name.strip())
    return rows


def _find_header(text: str, is_key: Callable[[str], bool]) -> tuple[int, str] | None:
    """The index of the first row that has the key, and the delimiter that splits it most."""
    readings = []
    for delimiter in _DELIMITERS:
        for index, (_, cells) in enumerate(_split(text, delimiter, strict=False)):
            if any(map(is_key, cells)):
                readings.append((len(cells), index, delimiter))
                break
    if not readings:
        return None
    count, index, delimiter = max(readings, key=lambda reading: (reading[0], -reading[1]))
    return index, delimiter if count > 1 else "\x1f"  # in a single column, commas are text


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


def _no_column(file: Location, key: str, found: list[str]) -> InputError:
    return InputError(
        f'{file.name} has no "{key}" column (found: {excerpt(", ".join(found)) or "nothing"}). '
        f'Name the right one "{key}".'
    )
