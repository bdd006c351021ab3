"""Opening a file with FFmpeg and choosing its stream, or saying why that cannot be done."""

import os
from typing import IO

import av
from av.codec.hwaccel import HWAccel

from grounding.errors import VideoError

MAX_PIXELS = 8192 * 8192
# Playlists and scripts name other files and hosts, and FFmpeg would open them.
_OPTIONS = {"protocol_whitelist": "none"}


def is_cut_short(file: IO[bytes]) -> bool:
    """Matroska and AVI state their own length, and FFmpeg ends quietly when there is less."""
    head, size = file.read(128), file.seek(0, os.SEEK_END)
    file.seek(0)
    if head[:4] == b"RIFF":
        return size < int.from_bytes(head[4:8], "little") < 0xFFFFFFFF
    segment = head.find(b"\x18\x53\x80\x67") + 4
    if head[:4] != b"\x1a\x45\xdf\xa3" or not 4 <= segment < len(head):
        return False
    width = 9 - head[segment].bit_length()
    unknown = (1 << 7 * width) - 1
    return size < int.from_bytes(head[segment : segment + width]) & unknown < unknown


def open_container(file: IO[bytes], hwaccel: HWAccel | None = None) -> av.container.InputContainer:
    head = file.read(12)
    if not head:
        raise VideoError("empty_file", "the file is empty")
    file.seek(0, os.SEEK_SET)
    try:
        return av.open(file, "r", options=_OPTIONS, metadata_errors="replace", hwaccel=hwaccel)
    except av.FFmpegError as error:
        if head[4:8] == b"ftyp":
            raise VideoError(
                "no_index",
                "the MP4 index is missing or damaged: the recording or the copy did not finish",
            ) from error
        raise VideoError(
            "not_a_video", f"the contents are not in any known video format ({error.strerror})"
        ) from error


def video_stream(container: av.container.InputContainer) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [s for s in container.streams.video if not s.disposition & cover_art]
    if not streams:
        holds = "only sound" if container.streams.audio else "no pictures"
        raise VideoError("no_video_stream", f"the file holds {holds}")
    best = container.streams.best("video")
    stream = next((s for s in streams if s is best), streams[0])
    if stream.codec_context is None:
        raise VideoError("unsupported_codec", "there is no decoder for the video's codec")
    if stream.width * stream.height > MAX_PIXELS:
        raise VideoError(
            "too_large",
            f"the picture is {stream.width}x{stream.height}; the limit is {MAX_PIXELS:,} pixels",
        )
    return stream
