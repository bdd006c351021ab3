"""The files under a folder or a glob, without those that a person would not count."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from grounding.io.globs import as_full_path, at_any_depth, composed, glob_expression
from grounding.io.parallel import parallel_map
from grounding.io.storage import FileInfo, Location, printable

# Recycle bins, snapshots and previews, as Synology, QNAP, NetApp, Windows and macOS name them.
_SYSTEM_FOLDERS = re.compile(
    r"[#@]recycle|\$recycle.*|recycler|network trash folder|temporary items|lost\+found|__macosx"
    r"|[#~]snapshot|@recently-snapshot|@sharesnap|@gmt-[\d.-]+|system volume information"
    r"|@eadir|@__thumb|@transcode|@tmp",
    re.IGNORECASE,
)


def is_hidden(name: str) -> bool:
    return name.startswith(".") or bool(_SYSTEM_FOLDERS.fullmatch(name))


class Exclusions:
    """As in rsync: a pattern matches whole names at any depth, and a folder takes its contents."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self.unused = dict.fromkeys(patterns)
        self._expressions = {pattern: self._compile(pattern) for pattern in patterns}

    def match(self, place: Location, root: Location) -> bool:
        if not self._expressions:
            return False
        relative = composed(printable(place.path.removeprefix(root.path.rstrip("/"))))
        for pattern, (within, whole) in self._expressions.items():
            if within.search(relative) or (whole and whole.match(composed(str(place)))):
                self.unused.pop(pattern, None)
                return True
        return False

    @staticmethod
    def _compile(pattern: str) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
        """For the path within the source; and for the full path, if the pattern could be one."""
        is_path = "/" in pattern[:-1] and not glob.has_magic(pattern.partition("/")[0])
        return at_any_depth(pattern), as_full_path(pattern) if is_path else None


class Walker:
    """Afterwards `unread` says which folders below the source could not be read, and why."""

    def __init__(self, root: Location, exclusions: Exclusions) -> None:
        self._root, self._exclusions = root, exclusions
        self.unread: dict[str, str] = {}

    @staticmethod
    def root_of(pattern: Location) -> Location:
        """The folder before the first wildcard."""
        return replace(pattern, path=re.split(r"/[^/]*[*?\[]", pattern.path, maxsplit=1)[0] or "/")

    def matches(self, pattern: Location) -> Iterator[FileInfo]:
        """It goes down a level at a time, so a folder that cannot match is never listed."""
        parts = pattern.path.removeprefix(self._root.path).lstrip("/").split("/")
        found = [FileInfo(self._root.path, is_folder=True)]
        for depth, part in enumerate(parts):
            folders = [self._at(info.path) for info in found if info.is_folder]
            if "**" in part:
                wanted = re.compile(f"/{glob_expression('/'.join(parts[depth:]))}(/|$)")
                for folder in folders:
                    start = len(folder.path.rstrip("/"))
                    yield from (
                        f for f in self.walk(folder) if wanted.match(composed(f.path[start:]))
                    )
                return
            levels = parallel_map(partial(self._named, part), folders)
            found = [info for level in levels for info in level]
        for info in found:
            yield from self.walk(self._at(info.path)) if info.is_folder else [info]

    def walk(self, folder: Location) -> Iterator[FileInfo]:
        """Every file below. Links are followed, each folder once."""
        if not folder.is_local:
            for info in self._list(folder, recursive=True):
                names = info.path.removeprefix(folder.path).split("/")
                if info.is_file and not any(map(is_hidden, names)):
                    yield info
            return
        seen: set[str] = set()
        pending, linked = [folder.path], list[str]()
        while pending or linked:  # real folders first, so that a video is known by its real path
            path = (pending or linked).pop()
            if (real := os.path.realpath(path)) in seen:
                continue
            seen.add(real)
            for info in self._list(self._at(path)):
                if is_hidden(info.base_name):
                    continue
                if info.is_folder:
                    (linked if os.path.islink(info.path) else pending).append(info.path)
                else:
                    yield info

    def _named(self, pattern: str, folder: Location) -> list[FileInfo]:
        """As in a shell, a wildcard does not find what is hidden."""
        expression, any_name = re.compile(glob_expression(pattern)), pattern[:1] in "*?["
        return [
            info
            for info in self._list(folder)
            if expression.fullmatch(composed(info.base_name))
            and not (any_name and is_hidden(info.base_name))
        ]

    def _list(self, folder: Location, *, recursive: bool = False) -> list[FileInfo]:
        try:
            found = _scan(folder) if folder.is_local else folder.entries(recursive=recursive)
        except OSError as error:
            if folder == self._root:
                raise
            if not isinstance(error, FileNotFoundError):
                self.unread[str(folder)] = error.strerror or str(error)
            return []
        kept = (i for i in found if not self._exclusions.match(self._at(i.path), self._root))
        return sorted(kept, key=lambda info: info.path)

    def _at(self, path: str) -> Location:
        return Location(self._root.scheme, path)


def local_file(path: str) -> FileInfo:
    """A broken link counts as a file, so that it gets a row which says so."""
    status = os.stat(path) if os.path.exists(path) else os.lstat(path)
    return FileInfo(path, is_file=True, size=status.st_size, mtime_ns=status.st_mtime_ns)


def _scan(folder: Location) -> list[FileInfo]:
    found = []
    for entry in list(os.scandir(folder.path)):
        try:
            if os.path.isdir(entry.path):
                found.append(FileInfo(entry.path, is_folder=True))
            elif entry.is_symlink() or entry.is_file() or entry.is_dir():
                found.append(local_file(entry.path))
        except FileNotFoundError:  # a recorder has just removed it
            continue
    return found
