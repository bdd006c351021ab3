"""The frames that an export names, as JPEG files with nothing drawn on them."""

import io
import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from PIL import Image

from grounding.errors import GroundingError
from grounding.io.ownership import foreign_file, is_replaceable
from grounding.io.storage import Location
from grounding.results.hits import Hit
from grounding.results.locating import VideoLocator
from grounding.results.pictures import SEEK_AFTER_S
from grounding.video.reader import VideoReader
from grounding.video.values import SLACK_S

_COMMENT = b"Written by grounding"
_SIGNATURE = rb"\xff\xd8.*" + _COMMENT
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Still:
    video: Hit  # only what `video_of` keeps
    time_s: float
    file: Location


def video_of(hit: Hit) -> Hit:
    names = "video_id video content_hash modified_ns width height frame_count".split()
    return {name: hit[name] for name in names}


class StillWriter:
    def __init__(self, locator: VideoLocator, progress: Callable[[int, int], None]) -> None:
        """`progress` is told how many pictures are done, and of how many."""
        self._locator, self._progress = locator, progress

    def write(self, stills: Callable[[], Iterable[Still]]) -> None:
        """They come by video and then by time. Those that cannot be made are counted in a note."""
        total, done, problem = sum(1 for _ in stills()), 0, ""
        for video, of_video in groupby(stills(), lambda still: still.video):
            try:
                for still, data in _encoded(self._locator.locate(video), of_video):
                    if is_replaceable(still.file, _SIGNATURE):
                        still.file.write(data)
                        self._progress(done := done + 1, total)
                    else:
                        problem = problem or str(foreign_file(still.file))
            except (GroundingError, OSError) as error:
                problem = problem or f"{video['video_id']}: {error}"
        if problem:
            log.warning("%d of %d pictures are missing. %s", total - done, total, problem)


def delete_stills(folder: Location) -> None:
    """Only those that grounding wrote."""
    for info in folder.entries():
        file = folder / info.base_name
        if info.size and is_replaceable(file, _SIGNATURE):
            file.delete()


def _encoded(video: Location, stills: Iterator[Still]) -> Iterator[tuple[Still, bytes]]:
    still = next(stills, None)
    while still:
        with video.open() as file, VideoReader(file, threads=0) as reader:
            for time_s, frame in reader.frames_between(still.time_s - SLACK_S, float("inf")):
                while still and time_s >= still.time_s - SLACK_S:
                    size, data = (still.video["width"], still.video["height"]), io.BytesIO()
                    picture = Image.fromarray(reader.display.render(frame, *size))
                    picture.save(data, "JPEG", quality=92, comment=_COMMENT)
                    yield still, data.getvalue()
                    still = next(stills, None)
                if not still or (reader.can_seek and still.time_s - time_s > SEEK_AFTER_S):
                    break
            else:
                raise GroundingError("the video is shorter than it was")
