"""From a job's sources to its videos, each with an id that survives moving the archive."""

import glob
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from grounding.errors import InputError
from grounding.io.storage import FileInfo, Location, printable
from grounding.video.hls import JOIN_HLS, PIECE_SUFFIX
from grounding.video.proxies import find_proxies
from grounding.video.values import TimeRule
from grounding.video.walking import Exclusions, Walker, local_file

SUFFIXES = frozenset(
    """.264 .265 .360 .3g2 .3gp .3gpp .amv .asf .avc .avi .dav .divx .dv .dvr-ms .f4v .flv .gif
    .h264 .h265 .hevc .insv .ivf .m1v .m2p .m2t .m2ts .m2v .m4v .mj2 .mjpeg .mjpg .mk3d .mkv
    .mod .mov .mp4 .mpe .mpeg .mpg .mpv .mqv .mts .mxf .nut .ogm .ogv .osv .qt .rm .rmvb .tod
    .tp .trp .ts .vob .vro .webm .wmv .wtv .y4m""".split()
)
_NO_RULE = TimeRule()
_SUFFIXES_NAMED = 5


@dataclass(frozen=True, slots=True)
class VideoFile:
    id: str
    location: Location
    root: Location  # the source's folder
    size_bytes: int
    modified_ns: int
    is_proxy: bool = False  # a small copy of another of the job's videos
    time_rule: TimeRule = _NO_RULE

    @property
    def address(self) -> str:
        return str(self.location)

    @property
    def path_in_source(self) -> str:
        return printable(self.location.path.removeprefix(self.root.path).lstrip("/"))


@dataclass(slots=True)
class VideoListing:
    exclusions: Exclusions
    videos: list[VideoFile] = field(default_factory=list)
    roots: set[Location] = field(default_factory=set)  # the sources' folders
    passed_over: Counter[str] = field(default_factory=Counter)  # other files, by suffix
    unread: dict[str, str] = field(default_factory=dict)  # folders, with the cause

    def remarks(self) -> Iterator[str]:
        """On files that are left out though they hold footage or may, and on proxies."""
        others = self.passed_over.copy()
        if pieces := others.pop(PIECE_SUFFIX, 0):
            del others[".m3u8"]
            yield f"passing over {pieces} {PIECE_SUFFIX} pieces of HLS recordings. {JOIN_HLS}"
        if others:
            kinds = ", ".join(f"{n} {suffix}" for suffix, n in others.most_common(_SUFFIXES_NAMED))
            yield f"passing over files that are not videos: {kinds}"
        if proxies := [video.id for video in self.videos if video.is_proxy]:
            yield (
                f'{len(proxies)} videos, such as "{proxies[0]}", are proxies of others and will '
                "double their hits. Leave them out with --exclude"
            )


def find_videos(sources: Sequence[str], exclude: Sequence[str] = ()) -> VideoListing:
    listing, videos = VideoListing(Exclusions(exclude)), dict[Location, VideoFile]()
    for source in sources:
        try:
            root, files, is_named = _expand(source, listing)
        except OSError as error:
            raise InputError(f"cannot list {source}: {error}") from error
        listing.roots.add(root)
        kept = 0
        for file in files:
            suffix = os.path.splitext(file.base_name)[1].lower()
            if is_named or suffix in SUFFIXES:
                place = Location(root.scheme, file.path)
                videos.setdefault(place, VideoFile("", place, root, file.size, file.mtime_ns))
                kept += 1
            else:
                listing.passed_over[suffix or "no suffix"] += 1
        # A shell turns `videos/*` into sources, of which some may be excluded whole.
        if not kept and not (exclude and not files):
            others = f" ({len(files)} other files; name one to force it)" if files else ""
            advice = f" {JOIN_HLS}" if PIECE_SUFFIX in listing.passed_over else _unread(listing)
            raise InputError(f"there are no videos in {source}{others}.{advice}")
    if sources and not videos:
        raise InputError(f"--exclude leaves no video in {', '.join(sources[:3])}.")
    proxies = find_proxies({video.address: video.size_bytes for video in videos.values()})
    found = [replace(v, is_proxy=True) if v.address in proxies else v for v in videos.values()]
    listing.videos = with_unique_ids(found, {}, set())
    return listing


def _expand(source: str, listing: VideoListing) -> tuple[Location, list[FileInfo], bool]:
    """The source's folder, its files, and whether the user named one outright."""
    place = Location.parse(source)
    is_link = place.is_local and os.path.islink(place.path) and not os.path.isdir(place.path)
    info = local_file(place.path) if is_link else place.info()
    if not (info.is_file or info.is_folder or glob.has_magic(place.path)):
        raise InputError(f"{source} does not exist.")
    if listing.exclusions.match(place, place.parent):
        return place if info.is_folder else place.parent, [], False
    if info.is_file:
        return place.parent, [info], True
    root = place if info.is_folder else Walker.root_of(place)
    walker = Walker(root, listing.exclusions)
    files = list(walker.walk(place) if info.is_folder else walker.matches(place))
    listing.unread |= walker.unread
    return root, files, False


def _unread(listing: VideoListing) -> str:
    return "".join(f" {name} cannot be read: {why}." for name, why in [*listing.unread.items()][:1])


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
