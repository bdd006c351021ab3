"""Where an output's videos are now."""

import logging
from collections.abc import Sequence

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit
from grounding.results.identity import COLUMNS, find_renamed, identify
from grounding.video.content import Hashes
from grounding.video.finding import find_videos

log = logging.getLogger(__name__)


class VideoLocator:
    def __init__(self, folder: OutputFolder | None, sources: Sequence[str]) -> None:
        """`sources` are those of an archive that has moved."""
        rows, hashes = folder.videos(COLUMNS).to_pylist() if sources and folder else [], Hashes()
        videos = identify(find_videos(sources).videos, rows, hashes) if sources else []
        self._moved = {video.id: video.location for video in videos}
        known = {row["video_id"] for row in rows}
        others = [video for video in videos if video.id not in known]
        unlisted = [row for row in rows if row["video_id"] not in self._moved]
        for row, video in find_renamed(others, unlisted, hashes):
            self._moved[row["video_id"]] = video.location
        self._copies = {video.path_in_source: video.location for video in others}

    def address(self, hit: Hit) -> Location:
        """Where the video should be. It may be offline."""
        place = self._moved.get(hit["video_id"]) or Location.parse(hit["video"])
        if hit["video_id"] in self._copies and not place.exists():  # such as a smaller encoding
            place = self._moved[hit["video_id"]] = self._copies[hit["video_id"]]
            log.warning("using %s, which has the name of a searched video but other content", place)
        return place

    def locate(self, hit: Hit) -> Location:
        place = self.address(hit)
        if not place.exists():
            raise GroundingError(
                f"{place} is no longer there; name the archive's new place with --source"
            )
        return place
