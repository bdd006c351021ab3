"""Globs as regular expressions, for paths that are not on a disk."""

import re
from unicodedata import normalize

from grounding.io.storage import Location

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def composed(name: str) -> str:
    """The form in which names are compared. A Mac stores "ü" as two characters."""
    return normalize("NFC", name)


def glob_expression(pattern: str) -> str:
    """For `composed` text. `*` stays within a name, `**` crosses folders, and it matches itself."""
    pieces = []
    for part in re.findall(r"\*\*/?|\[!?+[^\]/]+\]|.", composed(pattern), re.DOTALL):
        if part in _WILDCARDS:
            pieces.append(_WILDCARDS[part])
        elif len(part) == 1:
            pieces.append(re.escape(part))
        else:
            negation, members = ("^/", part[2:-1]) if part[1] == "!" else ("", part[1:-1])
            pieces.append(f"(?:[{negation}{_ranges(members)}]|{re.escape(part)})")
    return f"(?s:{''.join(pieces)})"


def at_any_depth(pattern: str) -> re.Pattern[str]:
    """To search a path that starts with a slash, for whole names. A folder takes its contents."""
    return re.compile(f"/{glob_expression(pattern.removeprefix('./').strip('/'))}(/|$)")


def as_full_path(pattern: str) -> re.Pattern[str]:
    """To match a full address. A relative pattern starts in the working folder."""
    return re.compile(f"{glob_expression(str(Location.parse(pattern)))}(/|$)")


def _ranges(members: str) -> str:
    """A range that runs backwards, as in "[2024-05]", stands for its two ends."""
    pairs = re.findall(r"(.)(?:-(.))?", members, re.DOTALL)
    return "".join(f"{re.escape(a)}{'-' * (a < b)}{re.escape(b)}" for a, b in pairs)
