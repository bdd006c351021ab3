"""Cuts of a video whose every frame shows its number, and whose sound is a beep at 6 s."""

import io

import av
import numpy as np
import pytest

from grounding.io.storage import Location
from grounding.video.cutting import cut
from grounding.video.picture import Display
from grounding.video.reader import VideoReader

RATE, BEEP_S = 48_000, 6.0


def write_with_sound(path, codec="libx264", sound="aac", rotation=0):
    with av.open(str(path), "w") as file:
        options = {"g": "20", "sc_threshold": "0"} if codec == "libx264" else {"g": "20"}
        pictures = file.add_stream(codec, 10, options=options, width=96, height=64)
        pictures.bit_rate = 500_000
        if rotation:
            pictures.set_display_rotation(rotation)
        audio = sound and file.add_stream(sound, RATE, layout="mono")
        for number in range(100):
            frame = av.VideoFrame.from_ndarray(np.full((64, 96, 3), 20 + 2 * number, np.uint8))
            frame.pts = number
            file.mux(pictures.encode(frame))
            if audio:
                wave = np.sin(np.arange(RATE // 10) / 8) * (number == 10 * BEEP_S) * 0.8
                samples = av.AudioFrame.from_ndarray(np.float32([wave]), "fltp", "mono")
                samples.sample_rate, samples.pts = RATE, number * RATE // 10
                file.mux(audio.encode(samples))
        for stream in filter(None, (pictures, audio)):
            file.mux(stream.encode())
    return path


def beep_s(data):
    """From the first picture."""
    with av.open(data) as file:
        start_s = next(file.decode(video=0)).time
    data.seek(0)
    with av.open(data) as file:
        resampler = av.AudioResampler("fltp", "mono")
        frames = (made for frame in file.decode(audio=0) for made in resampler.resample(frame))
        return next(f.time for f in frames if np.abs(f.to_ndarray()).max() > 0.3) - start_s


@pytest.mark.parametrize(
    ("name", "codec", "sound", "is_copy"),
    [
        ("a.mp4", "libx264", "aac", True),
        ("a.ts", "libx264", "mp2", True),
        ("a.mkv", "libvpx", "libopus", True),
        ("a.mov", "libx264", "pcm_alaw", True),
        ("a.avi", "mpeg4", "pcm_s16le", True),
        ("a.avi", "libx264", "pcm_s16le", False),
    ],
)
def test_a_cut_holds_the_span_with_its_sound_in_step(name, codec, sound, is_copy, tmp_path):
    video, data = write_with_sound(tmp_path / name, codec, sound), io.BytesIO()
    made = cut(Location.parse(video), data, (5.3, 7.0))
    assert made.is_copy == is_copy
    assert 3.99 < made.start_s < 5.31
    with VideoReader(data) as reader:
        frames = [(shown.time_s, shown.fetch().to_ndarray(format="rgb24")) for shown in reader]
    for time_s, pixels in frames:
        assert (pixels.mean() - 20) / 20 == pytest.approx(made.start_s + time_s, abs=0.12)
    assert 6.85 < made.start_s + frames[-1][0] < 7.5
    data.seek(0)
    assert made.start_s + beep_s(data) == pytest.approx(BEEP_S, abs=0.08)


def test_a_phones_video_stays_upright(tmp_path):
    video, data = write_with_sound(tmp_path / "a.mp4", sound=None, rotation=90), io.BytesIO()
    assert cut(Location.parse(video), data, (0, 1)).is_copy
    with VideoReader(data) as reader:
        display = Display(next(iter(reader)).fetch(), None)
    assert (display.width, display.height) == (64, 96)
