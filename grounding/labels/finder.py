"""The video that a verdict names."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

from grounding.errors import InputError
from grounding.index.catalogue import CatalogueVideo
from grounding.index.store import IndexEntry, RegionIndex
from grounding.io.storage import Location
from grounding.labels.videos import LabelledVideo
from grounding.video.names import full_path, spellings
from grounding.video.values import VideoFacts


@dataclass(frozen=True, slots=True)
class NamedVideo:
    """The two calls may read the file, and raise `GroundingError` or `OSError`."""

    id: str
    address: str
    content_hash: Callable[[], str]
    entry: Callable[[], IndexEntry]
    facts: VideoFacts | None = None


def catalogued(index: RegionIndex, videos: Iterable[CatalogueVideo]) -> Iterator[NamedVideo]:
    def entry_of(video: CatalogueVideo) -> IndexEntry:
        entry = replace(index, sampling=video.sampling).find(video.entry_hash)
        if entry is None or entry.lacks_views:
            raise FileNotFoundError("its entry in the index is missing or damaged")
        return entry

    for video in videos:
        content_hash, entry = partial(str, video.content_hash), partial(entry_of, video)
        yield NamedVideo(video.id, video.address, content_hash, entry, video.facts)


class VideoFinder:
    """By id, by full path, or by the end of a path that only one video has."""

    def __init__(self, videos: Iterable[NamedVideo], *, advice: str) -> None:
        """Of two videos with one id or path, the first counts. `advice` is for a name of none."""
        self._advice = advice
        self._exactly: dict[str, NamedVideo] = {}
        self._by_file_name: dict[str, list[NamedVideo]] = defaultdict(list)
        for video in videos:
            if video.address not in self._exactly:
                self._by_file_name[video.address.rpartition("/")[2]].append(video)
            self._exactly.setdefault(video.id, self._exactly.setdefault(video.address, video))

    def find(self, name: str) -> NamedVideo:
        for form in spellings(name):
            if video := self._exactly.get(form) or self._exactly.get(full_path(form)):
                return video
            namesakes = self._by_file_name.get(form.rpartition("/")[2], [])
            ending = "/" + form.removeprefix("./")
            found = [video for video in namesakes if video.address.endswith(ending)]
            if len(found) > 1:
                raise InputError("several videos have its name; give the full path")
            if found:
                return found[0]
        raise InputError(self._advice)

    def for_tool(self, name: str) -> LabelledVideo:
        """What the index knows of a video spares reading it."""
        try:
            video = self.find(name)
        except InputError:  # it is named with the verdicts that match no video
            return LabelledVideo(name, Location.parse(name))
        place, facts = Location.parse(video.address), video.facts
        if facts is None:
            return LabelledVideo(video.address, place)
        fps = facts.frame_count / facts.duration_s
        return LabelledVideo(video.address, place, fps, (facts.width, facts.height))
