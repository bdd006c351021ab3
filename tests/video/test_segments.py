"""Segments, and skipped frames, must give what plainly decoding every frame in order gives."""

from contextlib import suppress
from dataclasses import astuple, replace
from fractions import Fraction
from functools import partial

import numpy as np
import pytest

from grounding.index.segmenting import extract_span, extract_whole
from grounding.index.segments import SegmentStore
from grounding.index.store import RegionIndex
from grounding.io.storage import Location
from grounding.regions import Regions
from grounding.video.reader import SeekError, VideoReader
from grounding.video.sampling import Sampler
from grounding.video.segments import plan_spans
from grounding.video.values import Sampling
from tests.builders import random_regions, with_views
from tests.footage import real_frames, restamped, write_video

SAMPLING = Sampling(64, 1)  # a chunk is 3.2 s, so each of these videos has two seams or more
GROUPS = {"g": "40", "preset": "veryfast"}
HEVC = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=40"}


def plainly(name, options=GROUPS, **more):
    return lambda folder: write_video(folder / name, real_frames(), options=options, **more)


def stamped(name, stamps):
    return lambda folder: write_video(
        folder / name, real_frames()[: len(stamps)], stamps=stamps, options=GROUPS
    )


def retimed(name, stamp_of):
    return lambda folder: restamped(plainly("plain.mp4")(folder), folder / name, stamp_of)


def flashing(folder):
    frames = [f | 255 if 153 <= n < 162 else f for n, f in enumerate(real_frames())]
    return write_video(folder / "a.mp4", frames, options={"g": "5", "preset": "veryfast"})


def joined(folder):
    parts = [
        write_video(folder / f"{n}.ts", real_frames()[n : n + 125], options=GROUPS)
        for n in (0, 125)
    ]
    (folder / "a.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    return folder / "a.ts"


def harmed(change):
    def write(folder):
        path = plainly("a.mp4", muxer={"movflags": "faststart"})(folder)
        path.write_bytes(change(data := path.read_bytes(), len(data) // 2))
        return path

    return write


SEEKABLE = {
    "mp4": plainly("a.mp4"),
    "29.97 a second": plainly("a.mp4", rate=Fraction(30000, 1001)),
    "open groups": plainly("a.mp4", {"x264-params": "keyint=40:open-gop=1"}),
    "one key frame": plainly("a.mp4", {"x264-params": "keyint=999:scenecut=0"}),
    "fragmented": plainly("a.mp4", muxer={"movflags": "frag_keyframe+empty_moov"}),
    "turned": plainly("a.mov", prepare=lambda s: s.set_display_rotation(90)),
    "matroska": plainly("a.mkv"),
    "hevc": plainly("a.mp4", HEVC, codec="libx265"),
    "vp9": plainly("a.webm", {"deadline": "realtime", "g": "40"}, codec="libvpx-vp9"),
    "trimmed": stamped("a.mp4", range(-10, 240)),
    "broadcast clock": stamped("a.ts", range(90000, 90250)),
    "variable rate": stamped("a.mp4", [n for n in range(330) if n < 60 or n % 7 == 0 or n > 170]),
    "held picture": stamped("a.mkv", [*range(50), *range(260, 400)]),
    "gap": stamped("a.mp4", [*range(100), *range(500, 650)]),
    "time-lapse": stamped("a.mp4", range(0, 1500, 300)),
    "flash at a seam": flashing,
    "stamps in decoding order": retimed("a.mkv", lambda n: 40 * n),
    "cut short": harmed(lambda data, middle: data[:middle]),
}
OTHERS = {
    "clock starts again": joined,
    "clock stalls": retimed("a.mp4", lambda n: 40 * n if n < 100 else 3900 + n),
    "broadcast time-lapse": stamped("a.ts", range(0, 1500, 300)),
    "hole": harmed(lambda data, middle: data[:middle] + bytes(3000) + data[middle + 3000 :]),
    "avi": plainly("a.avi", {"bf": "2"}, codec="mpeg4"),
    "raw stream": plainly("a.h264"),
}


class EveryFrameReader(VideoReader):
    def frames(self, *, skip=False):
        return super().frames()


def summarised(chunks, seen=None):
    """In place of the models: regions that hold each picture's mean colour."""
    for chunk in chunks:
        if seen is not None:
            seen.append(chunk.times_s[0])
        names = ("times_s", "covers_s", "cuts", "sampled_times_s", "sampled_frames")
        blank = random_regions(len(chunk.times_s), 1)
        means = chunk.pixels.mean((1, 2))[chunk.picture_of]
        own = {name: getattr(chunk, name) for name in names}
        yield with_views(replace(blank, frame_features=means, **own))


def by_segments(path, folder):
    """Each span from the last, then as the worker does. Also gives what was looked at again."""
    index, again = RegionIndex(Location.parse(folder), SAMPLING, "detector", "views"), []
    store = SegmentStore(index, "video", None)
    with path.open("rb") as file:
        with VideoReader(file) as reader:
            spans = (
                plan_spans(reader.claimed_duration_s, 3, SAMPLING, {}) if reader.can_seek else []
            )
        for span in reversed(spans):
            with VideoReader(file) as reader, suppress(SeekError):
                extract_span(Sampler(reader, SAMPLING, span), store, summarised)
        if not store.seal(committed := store.committed()):
            with VideoReader(file) as reader:
                extract_whole(
                    Sampler(reader, SAMPLING), store, partial(summarised, seen=again), committed, 1
                )
    return index.find("video"), again


@pytest.mark.parametrize("form", SEEKABLE | OTHERS)
def test_segments_give_the_pictures_times_and_frame_numbers_of_one_reader(form, tmp_path):
    path = (SEEKABLE | OTHERS)[form](tmp_path)
    with path.open("rb") as file, EveryFrameReader(file) as reader:
        sampler = Sampler(reader, SAMPLING)
        expected = Regions.join(list(summarised(sampler)))
    entry, again = by_segments(path, tmp_path / "index")
    got = Regions.join(list(entry.chunks()))
    if form == "hole":  # how a decoder conceals damage depends on what it decoded before
        got = replace(got, frame_features=expected.frame_features)
    np.testing.assert_equal(astuple(got), astuple(expected))
    assert replace(entry.facts, damage=None) == replace(sampler.facts, damage=None)
    assert bool(entry.facts.damage) == bool(sampler.facts.damage)
    assert form in OTHERS or not again


def test_a_file_that_cannot_be_sought_in_resumes_without_looking_again(tmp_path):
    path, index = (
        OTHERS["avi"](tmp_path),
        RegionIndex(Location.parse(tmp_path), SAMPLING, "detector", "views"),
    )
    store, seen = SegmentStore(index, "video", None), []

    def until_killed(chunks):
        for regions in summarised(chunks, seen):
            if regions.times_s[0] > 6:
                raise KeyboardInterrupt
            yield regions

    with path.open("rb") as file:
        with VideoReader(file) as reader, pytest.raises(KeyboardInterrupt):
            extract_whole(Sampler(reader, SAMPLING), store, until_killed, {}, 1)
        with VideoReader(file) as reader:
            extract_whole(
                Sampler(reader, SAMPLING),
                store,
                partial(summarised, seen=seen),
                store.committed(),
                1,
            )
    assert seen == pytest.approx([0, 3.2, 6.4, 6.4, 9.6])
    assert index.find("video").facts.frame_count == 250


def test_frames_that_nothing_needs_are_not_decoded(tmp_path):
    class Counting(VideoReader):
        decoded = 0

        def _fetcher(self, frame):
            self.decoded += 1
            return super()._fetcher(frame)

    frames = [real_frames()[140 + n // 8] for n in range(300)]
    path = write_video(tmp_path / "a.mp4", frames, rate=30, options={"x264-params": "b-adapt=0"})
    with path.open("rb") as file, Counting(file) as reader:
        list(Sampler(reader, SAMPLING))
    assert reader.frame_count == 300
    assert reader.decoded < 210
