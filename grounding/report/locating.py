"""Where an output's videos are now."""

from collections.abc import Sequence

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.results.hits import Hit
from grounding.video.finding import find_videos


class VideoLocator:
    def __init__(self, sources: Sequence[str]) -> None:
        """`sources` are those of an archive that has moved."""
        self._moved = {video.id: video.location for video in find_videos(sources).videos}

    def locate(self, hit: Hit) -> Location:
        place = self._moved.get(hit["video_id"]) or Location.parse(hit["video"])
        if not place.exists():
            raise GroundingError(
                f"{place} is no longer there; name the archive's new place with --source"
            )
        return place
