import errno
import io
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import VideoError
from grounding.video.earlier import was_misread
from grounding.video.finding import find_videos
from grounding.video.reader import VideoReader
from grounding.video.truncation import is_cut_short
from tests.footage import real_frames, restamped, sample, write_video

FILM, STILL, PREVIEW = (160, 68, 30), (640, 272, 1), (40, 18, 30)  # width, height and frames


def with_streams(path, shapes, **tags):
    with av.open(str(path), "w") as file:
        file.metadata.update(tags)
        streams = [file.add_stream("libx264", 25, width=w, height=h) for w, h, _ in shapes]
        for stream, (_, _, count) in zip(streams, shapes, strict=True):
            for number, pixels in enumerate(real_frames()[76 : 76 + count]):
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = number, Fraction(1, 25)
                file.mux(stream.encode(frame))
            file.mux(stream.encode())
    return path


def misread(path, **facts):
    """Given today's facts, with these in place of what an earlier release got wrong."""
    earlier = replace(sample(path)[1], notes=(), **facts)
    with path.open("rb") as file, VideoReader(file) as reader:
        return was_misread(reader, earlier)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize(
    ("shapes", "notes"),
    [
        ([STILL, FILM], ()),
        ([PREVIEW, FILM], ("unread_stream",)),
        ([FILM, FILM], ("unread_stream",)),
    ],
)
def test_the_film_is_read_and_another_is_noted(name, shapes, notes, tmp_path):
    facts = sample(with_streams(tmp_path / name, shapes))[1]
    assert (facts.width, facts.height, facts.frame_count, facts.notes) == (*FILM, notes)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mxf", "mpeg2video"),
        ("a.wmv", "wmv2"),
        ("a.flv", "flv"),
        ("a.ogv", "libvpx"),
        ("a.ts", "mpeg2video"),
        ("a.m2ts", "mpeg2video"),
        ("a.nut", "mpeg4"),
    ],
)
def test_a_file_is_damaged_wherever_it_is_cut_and_not_when_it_is_whole(name, codec, tmp_path):
    path = write_video(tmp_path / name, real_frames()[:40], codec=codec, options={"g": "5"})
    assert sample(path)[1].damage is None
    data = path.read_bytes()
    with av.open(str(path)) as file:
        between_frames = [packet.pos for packet in file.demux(video=0) if packet.pos][25]
    for size in [between_frames + 99] + [between_frames] * (not name.endswith(("ts", "nut"))):
        path.write_bytes(data[:size])
        assert sample(path)[1].damage


@given(
    st.sampled_from(
        [
            b"RIFF",
            b"FLV\x00\x08filesize\x00",
            b"OggS\x00",
            b"\x1a\x45\xdf\xa3\x18\x53\x80\x67",
            b"G",
        ]
        + [bytes.fromhex(h) for h in ("060e2b34020501010d0102010102", "3026b2758e66cf11")]
    ),
    st.binary(max_size=300),
)
def test_any_header_gets_an_answer_on_its_length(start, rest):
    assert is_cut_short(io.BytesIO(start + rest)) in (True, False)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_a_failure_of_the_storage_is_not_taken_for_damage(name, tmp_path):
    class Failing(io.BytesIO):
        is_down = False

        def read(self, count=-1):
            if self.is_down:
                raise OSError(errno.EIO, "the disk failed")
            return super().read(count)

    options = {"preset": "ultrafast", "crf": "5"}
    file = Failing(write_video(tmp_path / name, real_frames(), options=options).read_bytes())
    with VideoReader(file) as reader:
        file.is_down = True
        with pytest.raises(OSError, match="the disk failed"):
            list(reader)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.h264"])
@pytest.mark.parametrize("stamps", [range(30), [*range(20), *range(50, 100, 5)]])
def test_an_ordinary_file_was_not_misread(name, stamps, tmp_path):
    frames = [frame[::2, ::2] for frame in real_frames()[:30]]
    assert not misread(write_video(tmp_path / name, frames, stamps=stamps))


def test_the_files_that_an_earlier_release_misread_are_known(tmp_path):
    frames = [np.ascontiguousarray(frame[:64, :64]) for frame in real_frames()[:40]]

    def written(name, **options):
        return write_video(tmp_path / name, frames, **options)

    in_order, b_frames = written("a.mp4", options={"bf": "0"}), written("b.mp4")
    stalled = restamped(in_order, tmp_path / "stall.mkv", lambda n: min(40 * n, 390 + n))
    assert misread(stalled, duration_s=0.47)
    assert misread(restamped(b_frames, tmp_path / "order.mp4", lambda n: 40 * n), duration_s=4.0)
    assert misread(written("gap.mp4", stamps=[*range(20), *range(900, 920)]))
    assert misread(written("sparse.ts", stamps=range(0, 30000, 750)), duration_s=1.6)
    assert misread(written("raw.h264", rate=12), duration_s=40 / 24)
    assert misread(written("fields.mp4", options={"flags": "+ildct"}))
    assert misread(written("fixed.avi", codec="rawvideo"))
    assert misread(with_streams(tmp_path / "still.mp4", [STILL, FILM]))
    short = written("short.mxf", codec="mpeg2video")
    short.write_bytes(short.read_bytes()[: short.stat().st_size * 3 // 4])
    assert misread(short, damage=None)
    assert not misread(short)


def test_every_part_of_an_hls_recording_says_how_to_join_them(tmp_path):
    muxer = {"hls_segment_type": "fmp4"}
    write_video(tmp_path / "index.m3u8", real_frames()[:10], muxer=muxer)
    for name in ("index.m3u8", "init.mp4", "index0.m4s"):
        with pytest.raises(VideoError, match=r"HLS recording.*ffmpeg -i index\.m3u8 -c copy"):
            sample(tmp_path / name)
    (remark,) = find_videos([str(tmp_path)]).remarks()
    assert "ffmpeg -i index.m3u8 -c copy" in remark
