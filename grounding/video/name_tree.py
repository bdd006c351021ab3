"""Paths as a tree, so that a folder or a glob is matched without a look at every path."""

import glob
import re
from collections.abc import Iterable, Iterator

from grounding.io.globs import composed, glob_expression

_SAMPLE_CHARACTERS = 100_000


class NameTree:
    """A folder: its folders and files by name. Namesakes from several sources share an entry."""

    __slots__ = ("_files", "_folders", "_names")

    def __init__(self, ids_by_path: Iterable[tuple[str, str]] = ()) -> None:
        self._folders: dict[str, NameTree] = {}
        self._files: dict[str, tuple[str, ...]] = {}
        self._names = ""  # all of them in one text, once a glob needs that
        folders: dict[str, NameTree] = {}
        for path, video_id in ids_by_path:
            parent, _, name = composed(path).rpartition("/")
            if parent not in folders:
                folders[parent] = self._made(parent)
            files = folders[parent]._files
            files[name] = (*files.get(name, ()), video_id)

    def matching(self, pattern: str) -> set[str]:
        """The ids of the files that match, and of all that are below a folder that matches."""
        parts = _parts(re.sub(r"(^|/)\*\*(?=[^/])", r"\1**/*", composed(pattern)))
        folders, ids = [self], set[str]()
        for number, part in enumerate(parts, 1):
            if part == "**":
                folders = list({below: None for folder in folders for below in folder._all()})
                continue
            found = [(folder, name) for folder in folders for name in folder._named(part)]
            if number == len(parts) and not pattern.endswith("/"):
                ids.update(id_ for folder, name in found for id_ in folder._files.get(name, ()))
            folders = [folder._folders[name] for folder, name in found if name in folder._folders]
        for below in {below for folder in folders for below in folder._all()}:
            ids.update(*below._files.values())
        return ids

    def _made(self, path: str) -> "NameTree":
        folder = self
        for part in _parts(path):
            if part not in folder._folders:
                folder._folders[part] = NameTree()
            folder = folder._folders[part]
        return folder

    def _all(self) -> Iterator["NameTree"]:
        pending = [self]
        while pending:
            yield (folder := pending.pop())
            pending += folder._folders.values()

    def _named(self, part: str) -> list[str]:
        if part in self._folders or part in self._files:  # even if it looks like a glob
            return [part]
        if not glob.has_magic(part):
            return []
        if not self._names:
            self._names = f"/{'/'.join(self._folders.keys() | self._files.keys())}/"
        # A search for the glob's rarest plain text rules out most names at little cost.
        texts = re.split(r"[*?]|\[.*\]|\[", f"/{part}")
        sample = self._names[:_SAMPLE_CHARACTERS]
        names = _holding(min(texts, key=sample.count), self._names)
        return list(filter(re.compile(glob_expression(part)).fullmatch, names))


def _holding(text: str, names: str) -> Iterator[str]:
    """`names` has a slash before and after each. `text` may start with one."""
    end = 0
    while 0 <= (place := names.find(text, end)) < len(names) - 1:
        end = names.index("/", place + 1)
        yield names[names.rindex("/", 0, place + 1) + 1 : end]


def _parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".")]
