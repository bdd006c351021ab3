"""The video that a label is about: by its content if the label says that, and else by name."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain
from typing import Generic, Protocol, TypeVar

from grounding.errors import InputError
from grounding.labels.reading import Label
from grounding.video.content import SAMPLE_HASH_LENGTH
from grounding.video.names import full_path, spellings


class Named(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def address(self) -> str: ...

    @property
    def known_hash(self) -> str | None:
        """Of its content, if that is known without reading it."""

    def holds(self, content_hash: str) -> bool: ...


Video = TypeVar("Video", bound=Named)


class VideoMatcher(Generic[Video]):
    """By id, by full path, or by the end of a path that only one video has."""

    def __init__(self, videos: Iterable[Video], *, advice: str = "there is no such video") -> None:
        """Of two videos with one id or path, the first counts. `advice` is for a name of none."""
        self._advice = advice
        self._exactly: dict[str, Video] = {}
        self._by_file_name: dict[str, list[Video]] = defaultdict(list)
        self._by_samples: dict[str, list[Video]] = defaultdict(list)
        for video in videos:
            self._by_samples[(video.known_hash or "")[:SAMPLE_HASH_LENGTH]].append(video)
            if video.address not in self._exactly:
                self._by_file_name[video.address.rpartition("/")[2]].append(video)
            self._exactly.setdefault(video.id, self._exactly.setdefault(video.address, video))

    def matches(self, name: str) -> list[Video]:
        """All that the name may mean."""
        for form in spellings(name):
            if video := self._exactly.get(form) or self._exactly.get(full_path(form)):
                return [video]
            namesakes = self._by_file_name.get(form.rpartition("/")[2], [])
            ending = "/" + form.removeprefix("./")
            if found := [video for video in namesakes if video.address.endswith(ending)]:
                return found
        return []

    def find(self, name: str, content_hash: str | None = None) -> Video:
        if content_hash:
            alike = self._by_samples.get(content_hash[:SAMPLE_HASH_LENGTH], [])
            for video in chain(named := self.matches(name), alike, self._by_samples[""]):
                if video.holds(content_hash):
                    return video
            raise InputError("its file now holds other footage" if named else self._advice)
        if len(found := self.matches(name)) > 1:
            raise InputError("several videos have its name; give the full path")
        if not found:
            raise InputError(self._advice)
        return found[0]

    def readdressed(self, label: Label) -> Label:
        """The label, naming the video that has its footage now. Raises `InputError` if none has."""
        if not label.content_hash:
            return label
        video = self.find(label.video or "", label.content_hash)
        is_named = video in self.matches(label.video or "")
        return label if is_named else replace(label, video=video.address)
