"""Where an output's videos are now. No box is drawn on a file that holds other footage."""

from collections.abc import Sequence

from grounding.errors import GroundingError
from grounding.io.storage import Location
from grounding.results.folder import OutputFolder
from grounding.results.hits import Hit
from grounding.results.identity import COLUMNS, find_renamed, identify
from grounding.video.content import Hashes, holds_content
from grounding.video.finding import find_videos


class OtherFootageError(GroundingError):
    def __init__(self, place: Location) -> None:
        super().__init__(f"{place} now holds other footage than was searched")


class VideoLocator:
    def __init__(self, folder: OutputFolder | None = None, sources: Sequence[str] = ()) -> None:
        """`sources` are those of an archive that has moved."""
        rows, hashes = folder.videos(COLUMNS).to_pylist() if sources and folder else [], Hashes()
        videos = identify(find_videos(sources).videos, rows, hashes) if sources else []
        self._moved = {video.id: video.location for video in videos}
        known = {row["video_id"] for row in rows}
        others = [video for video in videos if video.id not in known]
        unlisted = [row for row in rows if row["video_id"] not in self._moved]
        for row, video in find_renamed(others, unlisted, hashes):
            self._moved[row["video_id"]] = video.location
        self._namesakes = {video.path_in_source: video.location for video in others}

    def address(self, hit: Hit) -> Location:
        """Where the video should be. It may be offline."""
        try:
            return self.locate(hit)
        except (GroundingError, OSError):
            return Location.parse(hit["video"])

    def locate(self, hit: Hit) -> Location:
        """A file that holds the hit's footage."""
        name, own = hit["video_id"], Location.parse(hit["video"])
        places = (self._moved.get(name), own, self._namesakes.get(name))
        present = [place for place in places if place and place.exists()]
        for place in present:
            if holds_content(place, hit["content_hash"], hit.get("modified_ns")):
                return place
        if present:
            raise OtherFootageError(present[0])
        raise GroundingError(
            f"{own} is no longer there; name the archive's new place with --source"
        )
