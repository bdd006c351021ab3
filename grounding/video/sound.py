"""The sound of part of a video, on the same clock as its frames."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import IO

import av
import numpy as np
from numpy.typing import NDArray

from grounding.video.containers import open_container

RATE = 48_000
_LEAST_GAP = RATE // 20  # samples; timestamps wander by less


def sound_between(
    file: IO[bytes], start_s: float, end_s: float, origin_s: float | None
) -> Iterator[av.AudioFrame]:
    """Stereo, timed from `start_s`. It ends early at any damage, since pictures matter more.

    `origin_s` is the first picture's timestamp. With None, samples are counted from the start.
    """
    done, wanted = 0, round((end_s - start_s) * RATE)
    with open_container(file) as container, suppress(av.FFmpegError, ValueError):
        for time_s, samples in _timed(container, start_s, origin_s):
            if abs(gap := round((time_s - start_s) * RATE) - done) > _LEAST_GAP or not done:
                silence = min(max(gap, 0), wanted - done)
                samples = np.pad(samples, ((0, 0), (silence, 0)))[:, max(-gap, 0) :]
            if (samples := samples[:, : wanted - done]).size:
                frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
                frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), done
                done += frame.samples
                yield frame
            if done >= wanted:
                return


def _timed(
    container: av.container.InputContainer, start_s: float, origin_s: float | None
) -> Iterator[tuple[float, NDArray[np.float32]]]:
    if not container.streams.audio:
        return
    if origin_s is not None and start_s > 1:
        container.seek(int((origin_s + start_s - 1) * av.time_base))
    resampler, time_s = av.AudioResampler("fltp", "stereo", RATE), 0.0
    for decoded in container.decode(container.streams.audio[0]):
        if origin_s is not None and decoded.time is not None:
            time_s = decoded.time - origin_s
        for frame in resampler.resample(decoded):
            yield time_s, np.asarray(frame.to_ndarray(), np.float32)
            time_s += frame.samples / RATE
