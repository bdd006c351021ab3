"""The time in a video's name or path: in the usual forms, or by a user's pattern."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

from grounding.io.globs import composed, glob_expression

# A usual form has the year first and goes down to the second. Less could be an id or a counter.
_YEAR = r"(?<!\d)(?P<Y>19[89]\d|20[0-4]\d)"
_IN_NAME = re.compile(
    _YEAR + r"(?:(?P<dash>[-_.]?)|_(?=\d{4}_))(?P<m>\d\d)(?(dash)(?P=dash))(?P<d>\d\d)"
    r"(?:(?P<iso>T)|[-_. ]{0,3}|[ _]at[ _])"
    r"(?P<H>\d\d|\d(?=[.:]))(?:(?P<colon>[-_.:]?)|h)(?P<M>\d\d)(?(colon)(?P=colon)|m)(?P<S>\d\d)"
    r"(?:\.\d{1,6}|\d{3})?(?!\d)"
    r"(?:[\s_]?(?P<p>[AaPp][Mm])(?![A-Za-z]))?"
    r"(?:[ _]?(?P<utc>Z|UTC)(?![A-Za-z+])|(?P<z>(?(iso)[-+]|\+)[01]\d:?(?:00|30|45))(?!\d))?"
)
_DAY_FOLDER = rf"(?:^|.*/){_YEAR}(?P<dash>[-_./]?)(?P<m>\d\d)(?P=dash)(?P<d>\d\d)/"
_IN_FOLDERS = (
    # 2024-05-01/door/21.30.00.mp4
    re.compile(
        _DAY_FOLDER + r"(?:.*/)?(?P<H>\d\d)(?P<colon>[-.:])(?P<M>\d\d)(?P=colon)(?P<S>\d\d)"
        r"(?!\d)[^/]*$"
    ),
    # 2024-05-01/21/door/30.00.mp4
    re.compile(_DAY_FOLDER + r"(?P<H>\d\d)/(?:[^/]+/)?(?P<M>\d\d)\.(?P<S>\d\d)\.\w+$"),
)
_LONE_DIGIT = r"|(?<!\d)\d(?!\d)"  # a number that stands apart needs no leading zero
# The codes of `strptime`, and %s for seconds since 1970.
_CODES = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    "Y": r"\d{4}",
    "b": "[A-Za-z]{3}",
    "p": "[AaPp][Mm]",
    "f": r"\d{1,6}",
    "z": r"Z|[-+]\d\d:?\d\d",
    "s": r"\d{9,10}",
}


def usual_time(path: str) -> datetime | None:
    """Of two in a name, the first is the start. A folder's own time may be that of an export."""
    in_name = _IN_NAME.finditer(path.rpartition("/")[2])
    matches = (*in_name, *(expression.match(path) for expression in _IN_FOLDERS))
    for match in filter(None, matches):
        found = match.groupdict()
        fields = {code: text for code, text in found.items() if text and code in _CODES}
        if "p" in fields and 1 <= int(fields["H"]) <= 12:
            fields["I"] = fields.pop("H")
        if moment := _parsed(fields | ({"z": "Z"} if found.get("utc") else {})):
            return moment
    return None


def time_by_pattern(path: str, pattern: str) -> datetime | None:
    match = compile_pattern(pattern).match(composed(path))
    return _parsed(match.groupdict()) if match else None


@cache
def compile_pattern(pattern: str) -> re.Pattern[str]:
    """It finds the match that is deepest in a path. Raises `ValueError` for a bad pattern."""
    pieces, codes = list[str](), set[str]()
    parts = re.split(r"%(.?)", pattern)  # text and codes in turn
    for number, part in enumerate(parts):
        if number % 2 == 0 or part == "%":
            pieces.append(glob_expression(part))
        elif part not in _CODES:
            raise ValueError(f'has "%{part}", which is none of %{" %".join(sorted(_CODES))}')
        else:
            digits = _CODES[part] + (_LONE_DIGIT if part in "mdHI" else "")
            pieces.append(f"(?:{digits})" if part in codes else f"(?P<{part}>{digits})")
            codes.add(part)
    if "s" not in codes and not (codes & {"Y", "y"} and codes & {"m", "b"} and "d" in codes):
        raise ValueError('needs a year, a month and a day, as in "%d.%m.%Y_%H%M%S", or else %s')
    start = "" if parts[0] else r"(?<!\d)"
    end = "" if parts[-1] else r"(?!\d)"
    return re.compile(f"(?:.*/)?[^/]*?{start}{''.join(pieces)}{end}")


def _parsed(fields: dict[str, str]) -> datetime | None:
    if "s" in fields:
        return datetime.fromtimestamp(int(fields["s"]), UTC)
    with suppress(ValueError):
        moment = datetime.strptime(" ".join(fields.values()), " ".join(f"%{c}" for c in fields))
        return moment if 1900 <= moment.year < 2100 else None
    return None
