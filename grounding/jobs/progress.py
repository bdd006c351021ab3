"""How far a job has come, for its progress bar and for `grounding status`."""

import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from grounding.jobs.planning.estimate import asking_cost, looking_cost
from grounding.jobs.planning.plan import JobPlan
from grounding.video.finding import VideoFile
from grounding.video.values import Sampling

_MEMORY_S = 300.0  # rates are taken over this long


@dataclass(frozen=True, slots=True)
class Progress:
    videos: int = 0
    by_status: dict[str, int] = field(default_factory=dict)
    share_done: float = 0.0  # of this run's work
    video_seconds_a_second: float | None = None
    seconds_left: float | None = None
    bottleneck: str | None = None
    texts: tuple[int, int] | None = (
        None  # while sentences are embedded: texts done, and of how many
    )
    checks: tuple[int, int] | None = None  # likewise while hits are verified

    @property
    def videos_done(self) -> int:
        return sum(self.by_status.values())


@dataclass(frozen=True, slots=True)
class VideoProgress:
    """In seconds of the video. What the index or an earlier run had is not looked at."""

    video: VideoFile
    duration_s: float
    looked_s: float
    asked_s: float


class ProgressTracker:
    """Work is weighed by file size, since durations are not known until the files are read.

    Looking and asking count apart: the index saves the first, and sentences add to the second.
    """

    def __init__(self, plan: JobPlan, sampling: Sampling) -> None:
        todo, already = plan.todo, plan.already
        self._videos, self._by_status = len(todo) + already.total(), Counter(already)
        self._count, self._looking_cost = plan.assignment.count, looking_cost(sampling)
        costs = list(map(self._costs, todo))
        self._all_looking, self._all_asking = (float(sum(c[n] for c in costs)) for n in (0, 1))
        self.indexed_share = 0.0  # of the footage to do, once a sample has shown that
        self._looking_left = self._all_looking  # of the videos that are not finished
        self._looked = self._asked = self._done_s = 0.0
        self.vanished = 0
        self._busy_s: dict[str, float] = {}
        self._history: deque[tuple[float, float, float, dict[str, float]]] = deque()

    def finish(self, progress: VideoProgress, status: str) -> None:
        self._by_status[status] += 1
        looking, asking = self._costs(progress.video)
        self._looking_left -= looking
        self._looked += looking * _share(progress.looked_s, progress.duration_s)
        self._asked += asking
        self._done_s += progress.looked_s or progress.duration_s

    def forget(self, video: VideoFile) -> None:
        """It was deleted before its turn came."""
        looking, asking = self._costs(video)
        self._videos, self.vanished = self._videos - 1, self.vanished + 1
        self._looking_left -= looking
        self._all_asking -= asking

    def add_busy(self, role: str, seconds: float) -> None:
        self._busy_s[role] = self._busy_s.get(role, 0.0) + seconds

    def now(self, running: Sequence[VideoProgress], actors: Counter[str]) -> Progress:
        looked, asked, seconds, now = self._looked, self._asked, self._done_s, time.monotonic()
        for item in running:
            looking, asking = self._costs(item.video)
            looked += looking * _share(item.looked_s, item.duration_s)
            asked += asking * _share(item.asked_s, item.duration_s)
            seconds += item.looked_s or item.asked_s
        expected = min(
            self._all_looking * (1 - self.indexed_share), self._looked + self._looking_left
        )
        weight, total = looked + asked, max(expected, looked) + self._all_asking
        if running and (not self._history or now - self._history[-1][0] >= 1):
            self._history.append((now, weight, seconds, dict(self._busy_s)))
        while len(self._history) > 2 and now - self._history[0][0] > _MEMORY_S:
            self._history.popleft()
        rate = left_s = bottleneck = None
        if self._history and weight > self._history[0][1]:
            then, old_weight, old_seconds, old_busy_s = self._history[0]
            rate = max(seconds - old_seconds, 0) / (now - then)
            left_s = (total - weight) * (now - then) / (weight - old_weight)
            shares = {
                role: (busy_s - old_busy_s.get(role, 0)) / max(actors[role], 1)
                for role, busy_s in self._busy_s.items()
            }
            bottleneck = max(shares, key=shares.__getitem__, default=None)
        return Progress(
            self._videos, dict(self._by_status), weight / (total or 1), rate, left_s, bottleneck
        )

    def _costs(self, video: VideoFile) -> tuple[float, float]:
        size = video.size_bytes + 1
        return size * self._looking_cost, size * asking_cost(self._count(video))


def _share(seconds: float, duration_s: float) -> float:
    return min(seconds / duration_s, 1.0) if duration_s else 0.0
