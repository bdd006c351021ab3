"""The ids of a catalogue's videos, which never change their meaning, whichever job names them.

An id stays with its path when the file is written again, and goes with the footage when that is
found at another path. It is never given to anything else, even after its video has been pruned.
So one id may have several paths at a time, all with the same footage: a second mount, or a copy.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import NamedTuple


class Name(NamedTuple):
    id: str
    address: str
    content_hash: str


class Ids:
    """What each id has meant. Give it the catalogue's history in order."""

    def __init__(self) -> None:
        self._last_at: dict[str, Name] = {}  # by address, whether or not it is still there
        self._last_of: dict[str, Name] = {}  # by id
        self._addresses: dict[str, set[str]] = defaultdict(set)  # by id, as they are now
        self._of_content: dict[str, set[str]] = defaultdict(set)  # the ids that it has ever had

    def add(self, name: Name) -> None:
        self.remove(name.address)
        self._last_at[name.address] = self._last_of[name.id] = name
        self._addresses[name.id].add(name.address)
        self._of_content[name.content_hash].add(name.id)

    def remove(self, address: str) -> None:
        if last := self._last_at.get(address):
            self._addresses[last.id].discard(address)

    def clashes(self, name: Name) -> bool:
        """Does its id stand for other footage at another path now?"""
        others = self._addresses[name.id] - {name.address}
        return any(self._last_at[other].content_hash != name.content_hash for other in others)

    def choose(
        self, wanted: Name, claims: Mapping[str, Iterable[Name]], is_gone: Callable[[str], bool]
    ) -> Name:
        """`wanted` has its job's id. `claims` are, by id, what other writers are about to add."""
        own = self._last_at.get(wanted.address)
        if own and self._is_listed(own) and own.content_hash == wanted.content_hash:
            return own
        names = (wanted._replace(id=id_) for id_ in self._candidates(wanted, is_gone))
        return next(
            name
            for name in names
            if self._keeps_meaning(name)
            and all(_are_alike(name, claim) for claim in claims.get(name.id, ()))
        )

    def _is_listed(self, name: Name) -> bool:
        return name.address in self._addresses[name.id]

    def _keeps_meaning(self, name: Name) -> bool:
        last = self._last_of.get(name.id)
        if last is None or last.content_hash == name.content_hash:
            return True
        return (self._addresses[name.id] or {last.address}) == {name.address}

    def _candidates(self, wanted: Name, is_gone: Callable[[str], bool]) -> Iterator[str]:
        own, twins = self._last_at.get(wanted.address), self._of_content[wanted.content_hash]
        if own and self._is_listed(own):
            yield own.id
        if wanted.id in twins:
            yield wanted.id
        parts = wanted.address.split("/")
        for twin in sorted(twins):  # it has moved, and its new job names it otherwise
            places = self._addresses[twin]
            if places and all(old.endswith(f"/{parts[-1]}") and is_gone(old) for old in places):
                yield twin
        yield wanted.id
        for depth in range(wanted.id.count("/") + 2, len(parts) + 1):
            yield "/".join(parts[-depth:])
        yield from (f"{wanted.address}~{number}" for number in count(2))


def _are_alike(name: Name, other: Name) -> bool:
    return name.address == other.address or name.content_hash == other.content_hash


def ids_as_first_shown(names: Sequence[Name]) -> list[Name]:
    """Earlier releases stored each job's own id, and showed the later namesakes by their paths."""
    first: dict[str, str] = {}
    return [
        name
        if first.setdefault(name.id, name.content_hash) == name.content_hash
        else name._replace(id=name.address)
        for name in names
    ]
