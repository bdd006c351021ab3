"""Where an output's videos are now."""

from collections.abc import Sequence

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit
from grounding.results.identity import identify
from grounding.video.finding import find_videos


class VideoLocator:
    def __init__(self, folder: OutputFolder, sources: Sequence[str]) -> None:
        """`sources` are those of an archive that has moved."""
        rows = folder.videos().to_pylist() if sources else []
        self._moved = {v.id: v.location for v in identify(find_videos(sources).videos, rows)}

    def locate(self, hit: Hit) -> Location:
        place = self._moved.get(hit["video_id"]) or Location.parse(hit["video"])
        if not place.exists():
            raise GroundingError(
                f"{place} is no longer there; name the archive's new place with --source"
            )
        return place
