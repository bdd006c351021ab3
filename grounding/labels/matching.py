"""The video that a label names."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, Protocol, TypeVar

from grounding.errors import InputError
from grounding.video.names import full_path, spellings


class Named(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def address(self) -> str: ...


Video = TypeVar("Video", bound=Named)


class VideoMatcher(Generic[Video]):
    """By id, by full path, or by the end of a path that only one video has."""

    def __init__(self, videos: Iterable[Video], *, advice: str = "there is no such video") -> None:
        """Of two videos with one id or path, the first counts. `advice` is for a name of none."""
        self._advice = advice
        self._exactly: dict[str, Video] = {}
        self._by_file_name: dict[str, list[Video]] = defaultdict(list)
        for video in videos:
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

    def find(self, name: str) -> Video:
        if len(found := self.matches(name)) > 1:
            raise InputError("several videos have its name; give the full path")
        if not found:
            raise InputError(self._advice)
        return found[0]
