"""When each frame is shown, in seconds from the first, whatever the container's timestamps say."""

_LONGEST_BROADCAST_GAP_S = 10.0


class Clock:
    """Turns timestamps into strictly rising times.

    A frame with no timestamp, or one that goes back, follows its predecessor by the usual
    interval. So does a long jump forward where `jumps` says that the format allows clock resets
    (MPEG-TS); elsewhere a gap is a picture held on screen.
    """

    def __init__(self, *, interval_s: float, jumps: bool) -> None:
        self.interval_s = interval_s
        self.now_s = 0.0
        self._jumps = jumps
        self._origin_s: float | None = None
        self._started = False

    def tick(self, stamp_s: float | None) -> float:
        expected_s = self.now_s + self.interval_s if self._started else 0.0
        if stamp_s is None:
            time_s = expected_s
        else:
            if self._origin_s is None or not self._follows(stamp_s - self._origin_s):
                self._origin_s = stamp_s - expected_s
            time_s = stamp_s - self._origin_s
        self._started = True
        self.now_s = time_s
        return time_s

    def _follows(self, time_s: float) -> bool:
        step_s = time_s - self.now_s
        return step_s > 1e-6 and not (self._jumps and step_s > _LONGEST_BROADCAST_GAP_S)
