"""How far a job has come, for its progress bar and for `grounding status`."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from grounding.video.finding import VideoFile

_MEMORY_S = 300.0  # rates are taken over this long


@dataclass(frozen=True, slots=True)
class Progress:
    videos: int = 0
    by_status: dict[str, int] = field(default_factory=dict)
    share_done: float = 0.0  # of this run's work
    video_seconds_a_second: float | None = None
    seconds_left: float | None = None
    bottleneck: str | None = None

    @property
    def videos_done(self) -> int:
        return sum(self.by_status.values())


class ProgressTracker:
    """Work is weighed by file size, since durations are not known until the files are read."""

    def __init__(self, todo: list[VideoFile], already: Counter[str]) -> None:
        self._videos, self._by_status = len(todo) + already.total(), Counter(already)
        self._weight = sum(map(_weight, todo)) or 1
        self._done_weight, self._done_s = 0.0, 0.0
        self._busy_s: dict[str, float] = {}
        self._history: deque[tuple[float, float, float, dict[str, float]]] = deque()

    def finish(self, video: VideoFile, row: Mapping[str, Any]) -> None:
        self._by_status[row["status"]] += 1
        self._done_weight += _weight(video)
        self._done_s += row.get("duration_s") or 0

    def add_busy(self, role: str, seconds: float) -> None:
        self._busy_s[role] = self._busy_s.get(role, 0.0) + seconds

    def now(self, running: list[tuple[VideoFile, float, float]], actors: Counter[str]) -> Progress:
        """`running` gives each video under way with its share and its seconds done."""
        weight = self._done_weight + sum(_weight(video) * share for video, share, _ in running)
        seconds, now = self._done_s + sum(done_s for _, _, done_s in running), time.monotonic()
        if running and (not self._history or now - self._history[-1][0] >= 1):
            self._history.append((now, weight, seconds, dict(self._busy_s)))
        while len(self._history) > 2 and now - self._history[0][0] > _MEMORY_S:
            self._history.popleft()
        rate = left_s = bottleneck = None
        if self._history and weight > self._history[0][1]:
            then, old_weight, old_seconds, old_busy_s = self._history[0]
            rate = max(seconds - old_seconds, 0) / (now - then)
            left_s = (self._weight - weight) * (now - then) / (weight - old_weight)
            shares = {
                role: (busy_s - old_busy_s.get(role, 0)) / max(actors[role], 1)
                for role, busy_s in self._busy_s.items()
            }
            bottleneck = max(shares, key=shares.__getitem__, default=None)
        return Progress(
            self._videos, dict(self._by_status), weight / self._weight, rate, left_s, bottleneck
        )


def _weight(video: VideoFile) -> int:
    return video.size_bytes + 1
