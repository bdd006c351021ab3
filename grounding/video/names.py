"""The videos that a user means by a name, a folder or a glob."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple
from unicodedata import normalize

from grounding.errors import InputError
from grounding.io.excerpts import excerpt
from grounding.io.storage import Location, printable
from grounding.io.tables import CODE_PAGES
from grounding.video.finding import VideoFile
from grounding.video.name_tree import NameTree


class _Names(NamedTuple):
    id: str
    address: str
    path: str  # within the source


class VideoNames:
    """Finds videos by their id, their full path, or their path within their source."""

    def __init__(self, videos: Sequence[VideoFile]) -> None:
        self.unmatched: list[tuple[str, str]] = []  # each name that matched nothing, and where
        self._videos = videos

    def matching(self, name: str, where: str) -> set[str]:
        """The ids of the video of this name, or else of those in this folder or glob."""
        if found := self._exactly(name, where):
            return {found}
        ids = next(filter(None, self._matches(name)), set[str]())
        if not ids:
            self.unmatched.append((name, where))
        return ids

    def describe_unmatched(self) -> str:
        """The first such name, with an example of one that would match."""
        name, where = self.unmatched[0]
        ids, start = [video.id for video in self._videos], name.lower().rpartition("/")[2]
        alike = (id_ for id_ in ids if id_.lower().rpartition("/")[2].startswith(start))
        return (
            f'{where}: the video "{excerpt(name)}" is not among the sources. Give its full path, '
            f'or its path within its source, such as "{next(alike, ids[0])}". A folder or a glob '
            "must match at least one."
        )

    def _exactly(self, name: str, where: str) -> str | None:
        for form in spellings(name):
            if found := self._ids.get(form) or self._ids.get(full_path(form)):
                return found
            if form in self._shared_paths:
                ids = [names.id for names in self._all if names.path == form]
                raise InputError(
                    f'{where}: {len(ids)} sources have a video "{excerpt(name)}". Give its full '
                    f'path, or its id, such as "{ids[0]}".'
                )
        return None

    def _matches(self, name: str) -> Iterator[set[str]]:
        """By each reading of the name, the likeliest first."""
        for form in spellings(name):
            is_relative = not form.startswith("/") and "://" not in form
            if is_relative:
                yield self._by_path.matching(form)
            if path := full_path(form):
                yield self._by_address.matching(f"{path}/" if form.endswith("/") else path)
            if is_relative:
                yield self._by_source_name.matching(form)

    @cached_property
    def _all(self) -> list[_Names]:
        return [_Names(video.id, video.address, video.path_in_source) for video in self._videos]

    @cached_property
    def _shared_paths(self) -> set[str]:
        counts = Counter(names.path for names in self._all)
        return {path for path, count in counts.items() if count > 1}

    @cached_property
    def _ids(self) -> dict[str, str]:
        ids = {n.path: n.id for n in self._all if n.path not in self._shared_paths}
        return ids | {n.address: n.id for n in self._all} | {n.id: n.id for n in self._all}

    @cached_property
    def _by_path(self) -> NameTree:
        # Only a video with a namesake has its source's name in its id, but that folder holds all.
        prefixes: dict[str, set[str]] = defaultdict(lambda: {""})
        for names in self._all:
            if names.id.endswith(f"/{names.path}"):
                prefixes[_source_of(names)].add(names.id.removesuffix(names.path))
        return NameTree(
            (path, names.id)
            for names in self._all
            for path in {names.id, *(start + names.path for start in prefixes[_source_of(names)])}
        )

    @cached_property
    def _by_address(self) -> NameTree:
        return NameTree((names.address, names.id) for names in self._all)

    @cached_property
    def _by_source_name(self) -> NameTree:
        return NameTree(
            (f"{os.path.basename(_source_of(names).rstrip('/'))}/{names.path}", names.id)
            for names in self._all
        )


def spellings(name: str) -> Iterator[str]:
    """As typed, as Windows writes paths, and with accents as either kind of system stores them."""
    forms = [name, name.replace("\\", "/"), normalize("NFC", name), normalize("NFD", name)]
    yield from dict.fromkeys(forms)
    # A list that holds the very bytes of a name that is not UTF-8 has been read in some code page.
    for encoding in () if name.isascii() else (*CODE_PAGES, "utf-8"):
        with suppress(UnicodeError):
            form = printable(os.fsdecode(name.encode(encoding, "surrogateescape")))
            if form not in forms:
                forms.append(form)
                yield form


def full_path(name: str) -> str:
    """As an output's `video` column has it; empty for what can be no video's path."""
    try:
        return str(Location.parse(name))
    except (InputError, ValueError):
        return ""


def _source_of(names: _Names) -> str:
    return names.address.removesuffix(names.path)
