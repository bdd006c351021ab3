"""The work that is waiting: videos, and the segments of those that have been split."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from grounding.index.catalogue import CatalogueVideo
from grounding.index.indexer import Split
from grounding.jobs.actors.messages import Work
from grounding.video.finding import VideoFile
from grounding.video.values import Sampling


@dataclass(slots=True)
class SplitVideo:
    video: VideoFile
    duration_s: float
    segments_left: int
    looked_s: float = 0.0  # by the segments that this run has finished


class WorkQueue:
    """What is begun goes first, so that few videos are half done at any time."""

    def __init__(
        self, videos: Sequence[VideoFile], sampling: Sampling, stored: Mapping[str, CatalogueVideo]
    ) -> None:
        self.videos_left = len(videos)
        self.split: dict[str, SplitVideo] = {}  # by id, until the video has its rows
        self._sampling = sampling
        self._for_cpu, self._begun = deque[Work](), deque[Work]()
        self._fresh = deque(Work(video, stored=stored.get(video.id)) for video in videos)

    def __len__(self) -> int:
        return len(self._for_cpu) + len(self._begun) + len(self._fresh)

    def take(self, *, handed_back: bool, others: bool) -> Work | None:
        """`handed_back` is the work that NVDEC could not do."""
        queues = [self._for_cpu] * handed_back + [self._begun, self._fresh] * others
        return next((queue.popleft() for queue in queues if queue), None)

    def is_wanted(self, work: Work) -> bool:
        """A segment may outlive its video, if another of them has failed."""
        return work.span is None or work.video.id in self.split

    def retry(self, work: Work) -> None:
        (self._for_cpu if work.on_cpu else self._begun if work.span else self._fresh).append(work)

    def add_segments(self, work: Work, split: Split) -> None:
        self.split[work.video.id] = SplitVideo(work.video, split.duration_s, len(split.spans))
        for span in split.spans:
            self.retry(replace(work, span=span, content=split.content))

    def finish_segment(self, work: Work, *, needs_whole_file: bool) -> None:
        """After the last, the video is given out once more, to be sealed and asked."""
        assert work.span is not None
        split = self.split[work.video.id]
        split.segments_left -= 1
        if needs_whole_file:
            split.segments_left -= self._drop_waiting(work.video)
        else:
            split.looked_s += work.span.seconds(self._sampling, split.duration_s)
        if split.segments_left == 0:
            self._begun.appendleft(Work(work.video, may_split=False, content=work.content))

    def finish_video(self, video: VideoFile) -> None:
        self.videos_left -= 1
        if self.split.pop(video.id, None):
            self._drop_waiting(video)

    def _drop_waiting(self, video: VideoFile) -> int:
        before = len(self)
        self._for_cpu, self._begun = (
            deque(work for work in queue if work.video.id != video.id)
            for queue in (self._for_cpu, self._begun)
        )
        return before - len(self)
