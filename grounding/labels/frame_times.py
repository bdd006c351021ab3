"""The times of one video's frames, by the best means at hand."""

import logging
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from grounding.errors import InputError
from grounding.geometry import Floats
from grounding.labels.videos import LabelledVideo

log = logging.getLogger(__name__)


class FrameTimes:
    def __init__(
        self, video: LabelledVideo | None, stated_s: Mapping[int, float], fps: float | None
    ) -> None:
        """`stated_s` and `fps` are what the labels themselves say. They spare the decoding."""
        self._video, self._stated_s = video, {0: 0.0, **stated_s}
        self._fps = fps or (video.fps if video else None)
        self._frames = sorted(self._stated_s)
        self._times_s = [self._stated_s[frame] for frame in self._frames]

    def start_s(self, frame: int) -> float:
        """The frame after the last starts when the video ends."""
        if frame in self._stated_s:
            return self._stated_s[frame]
        if not isinstance(self._edges_s, InputError):
            if not 0 <= frame < len(self._edges_s):
                raise InputError(f"its video has no frame {frame}")
            return float(self._edges_s[frame])
        if not self._fps:
            raise InputError(str(self._edges_s))
        beyond_s = max(frame - self._frames[-1], 0) / self._fps
        return float(np.interp(frame, self._frames, self._times_s)) + beyond_s

    @cached_property
    def _edges_s(self) -> Floats | InputError:
        if self._video is None:
            return InputError("it names no video, which is needed for the frames' times")
        try:
            return self._video.edges_s()
        except InputError as error:
            if self._fps:
                log.warning(
                    "%s cannot be read, so its labels' frames are taken to come at an even rate",
                    self._video.place,
                )
            return error
