"""A job's videos, as the labels that it is scored against name them."""

from functools import cache
from typing import NamedTuple

from grounding.io.storage import Location
from grounding.labels.matching import VideoMatcher
from grounding.labels.videos import FindVideo, LabelledVideo
from grounding.results.folder import OutputFolder
from grounding.video.content import is_same_content


class OutputVideo(NamedTuple):
    id: str
    address: str
    fps: float | None  # None for a video that failed
    width: int
    height: int
    known_hash: str | None

    def holds(self, content_hash: str) -> bool:
        return is_same_content(self.known_hash or "", content_hash)


def output_videos(folder: OutputFolder) -> VideoMatcher[OutputVideo]:
    rows = folder.videos(
        ["video_id", "video", "fps", "width", "height", "content_hash"]
    ).to_pylist()
    return VideoMatcher(OutputVideo(*row.values()) for row in rows)


def in_output(output: str, otherwise: FindVideo) -> FindVideo:
    videos = cache(lambda: output_videos(OutputFolder.of_job(output)))

    def find(name: str) -> LabelledVideo:
        if not videos().matches(name) or not (video := videos().find(name)).fps:
            return otherwise(name)
        size_px = video.width, video.height
        return LabelledVideo(video.id, Location.parse(video.address), video.fps, size_px)

    return find
