"""From a job's sources to its videos, each with an id that survives moving the archive."""

import glob
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO

from pyarrow import fs

from grounding.errors import InputError
from grounding.io.storage import Location

SUFFIXES = frozenset(
    """.264 .265 .3g2 .3gp .asf .avi .dav .divx .dv .f4v .flv .gif .h264 .h265 .hevc .ivf .m2t .m2ts
    .m2v .m4v .mjpeg .mjpg .mkv .mod .mov .mp4 .mpeg .mpg .mts .mxf .nut .ogv .qt .rm .rmvb .ts .vob
    .webm .wmv .y4m""".split()
)
_SAMPLES, _SAMPLE_BYTES = 8, 64 << 10


@dataclass(frozen=True, slots=True)
class VideoFile:
    id: str
    location: Location
    root: Location  # the source's folder
    size_bytes: int
    modified_ns: int

    @property
    def address(self) -> str:
        return printable(str(self.location))

    @property
    def path_in_source(self) -> str:
        return printable(self.location.path.removeprefix(self.root.path).lstrip("/"))


@dataclass(frozen=True, slots=True)
class VideoListing:
    videos: list[VideoFile]
    passed_over: Counter[str]  # other files in folders, by suffix


def try_content_hash(video: VideoFile) -> str | None:
    """None if the file cannot be read."""
    try:
        with video.location.open() as file:
            return content_hash(file)
    except OSError:
        return None


def printable(name: str) -> str:
    """A file name may hold bytes that are not text; they are shown as escapes."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def content_hash(file: IO[bytes]) -> str:
    """Of the size and of samples spread through the file: cheap, and blind to the file's name."""
    size = file.seek(0, os.SEEK_END)
    digest = hashlib.sha256(str(size).encode())
    raw = getattr(file, "raw", file)  # past any read-ahead
    last = max(size - _SAMPLE_BYTES, 0)
    whole = size <= _SAMPLES * _SAMPLE_BYTES
    for start in [0] if whole else [last * index // (_SAMPLES - 1) for index in range(_SAMPLES)]:
        raw.seek(start)
        digest.update(raw.read(size if whole else _SAMPLE_BYTES))
    raw.seek(size)
    file.seek(0)
    return digest.hexdigest()[:32]


def find_videos(sources: Sequence[str]) -> VideoListing:
    videos: dict[Location, VideoFile] = {}
    passed_over: Counter[str] = Counter()
    for source in sources:
        try:
            files = list(_expand(source))
        except OSError as error:
            raise InputError(f"cannot list {source}: {error}") from error
        kept = 0
        for file, named in files:
            suffix = os.path.splitext(file.location.name)[1].lower()
            if named or suffix in SUFFIXES:
                videos.setdefault(file.location, file)
                kept += 1
            else:
                passed_over[suffix or "no suffix"] += 1
        if not kept:
            others = f" ({len(files)} other files; name one to force it)" if files else ""
            raise InputError(f"there are no videos in {source}{others}.")
    return VideoListing(with_unique_ids(list(videos.values()), {}, set()), passed_over)


def _expand(source: str) -> Iterator[tuple[VideoFile, bool]]:
    """Each file, and whether the user named it outright."""
    place = Location.parse(source)
    if place.is_local and os.path.lexists(place.path) and not os.path.isdir(place.path):
        yield _local(place.path, place.parent), True
    elif not place.is_local and (info := place.info()).type == fs.FileType.File:
        yield VideoFile(place.name, place, place.parent, info.size, info.mtime_ns or 0), True
    elif os.path.isdir(place.path) if place.is_local else place.exists():
        yield from ((file, False) for file in _walk(place, place))
    elif glob.has_magic(place.path):
        yield from ((file, False) for file in _matches(place))
    else:
        raise InputError(f"{source} does not exist.")


def _matches(pattern: Location) -> Iterator[VideoFile]:
    root = Location(pattern.scheme, re.split(r"/[^/]*[*?\[]", pattern.path, maxsplit=1)[0] or "/")
    rest = pattern.path.removeprefix(root.path).lstrip("/")
    if pattern.is_local and "**" not in rest:
        for name in sorted(glob.glob(rest, root_dir=root.path)):
            place = root / name
            yield from (
                _walk(place, root) if os.path.isdir(place.path) else [_local(place.path, root)]
            )
        return
    pieces = {"**/": "(.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    parts = re.findall(r"\*\*/?|\[[^\]]+\]|.", rest)
    expression = "".join(
        pieces.get(part) or (part.replace("[!", "[^") if len(part) > 1 else re.escape(part))
        for part in parts
    )
    yield from (file for file in _walk(root, root) if re.fullmatch(f"{expression}(/.*)?", file.id))


def _walk(folder: Location, root: Location) -> Iterator[VideoFile]:
    """Every file below `folder` that is not hidden. Links are followed, each folder once."""
    if not folder.is_local:
        for info in sorted(folder.entries(recursive=True), key=lambda info: info.path):
            relative = info.path.removeprefix(f"{root.path}/")
            if info.type == fs.FileType.File and "/." not in f"/{relative}":
                yield VideoFile(relative, root / relative, root, info.size, info.mtime_ns or 0)
        return
    seen: set[str] = set()
    pending, linked = [folder.path], list[str]()
    while pending or linked:  # real folders first, so that a video is known by its real path
        path = (pending or linked).pop()
        if (real := os.path.realpath(path)) in seen:
            continue
        seen.add(real)
        for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
            if entry.name.startswith((".", "$RECYCLE", "@eaDir")) or entry.name == "lost+found":
                continue
            if os.path.isdir(entry.path):
                (linked if entry.is_symlink() else pending).append(entry.path)
            elif entry.is_symlink() or entry.is_file():
                yield _local(entry.path, root)


def _local(path: str, root: Location) -> VideoFile:
    stat = os.stat(path) if os.path.exists(path) else os.lstat(path)
    relative = printable(os.path.relpath(path, root.path))
    return VideoFile(relative, Location("", path), root, stat.st_size, stat.st_mtime_ns)


def with_unique_ids(
    videos: Sequence[VideoFile], known_ids: Mapping[str, str], in_use: Iterable[str]
) -> list[VideoFile]:
    """Name each video by its path in its source, with parent folders added where that would clash.

    `known_ids` gives, by address, those that have an id already. No other gets an id in `in_use`.
    """
    settled, taken = dict(known_ids), {*known_ids.values(), *in_use}
    groups: dict[str, list[VideoFile]] = defaultdict(list)
    for video in videos:
        if video.address not in settled:
            groups[video.path_in_source].append(video)
    plain = {name for name, group in groups.items() if len(group) == 1} - taken
    taken |= plain
    for name, group in groups.items():
        ids, depth = [name], name.count("/") + 1
        while name not in plain and (len(set(ids)) < len(group) or taken.intersection(ids)):
            depth += 1
            ids = ["/".join(video.address.split("/")[-depth:]) for video in group]
            if all(video.address == id_ for video, id_ in zip(group, ids, strict=True)):
                break
        taken.update(ids)
        settled |= {video.address: id_ for video, id_ in zip(group, ids, strict=True)}
    return sorted((replace(v, id=settled[v.address]) for v in videos), key=lambda video: video.id)
