"""When each frame is shown, in seconds from the first, whatever the container's timestamps say."""

_LONGEST_BROADCAST_GAP_S = 10.0


class Clock:
    """Turns timestamps into strictly rising times.

    A frame with no timestamp, or one that goes back, follows its predecessor by the usual
    interval. So does a long jump forward where `jumps` says that the format allows clock resets
    (MPEG-TS); elsewhere a gap is a picture held on screen.
    """

    def __init__(self, *, interval_s: float, jumps: bool, origin_s: float | None = None) -> None:
        """`origin_s` is the first frame's timestamp, for a clock that starts further on."""
        self.interval_s = interval_s
        self.now_s = 0.0
        self.origin_s = origin_s
        self.is_repaired = False  # some time so far was not its timestamp less the first
        self._jumps = jumps
        self._started = False

    def tick(self, stamp_s: float | None) -> float:
        expected_s = self.now_s + self.interval_s if self._started else 0.0
        if stamp_s is None:
            time_s, self.is_repaired = expected_s, True
        else:
            if self.origin_s is None or not self._follows(stamp_s - self.origin_s):
                self.origin_s = stamp_s - expected_s
                self.is_repaired |= self._started
            time_s = stamp_s - self.origin_s
        self._started = True
        self.now_s = time_s
        return time_s

    def _follows(self, time_s: float) -> bool:
        step_s = time_s - self.now_s
        is_jump = self._jumps and step_s > _LONGEST_BROADCAST_GAP_S
        return not self._started or (step_s > 1e-6 and not is_jump)
