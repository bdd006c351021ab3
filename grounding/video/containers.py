"""Opening a file with FFmpeg, or saying why that cannot be done."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import av
from av.codec.hwaccel import HWAccel

from grounding.errors import VideoError
from grounding.video.hls import JOIN_HLS, is_hls_part

MAX_PIXELS = 8192 * 8192
_LARGEST_FILE_BYTES = 1 << 43  # common file systems refuse to seek much further
# Playlists and scripts name other files and hosts, and FFmpeg would open them.
_OPTIONS = {"protocol_whitelist": "none"}


class _Bounded:
    """A damaged file can send FFmpeg to an offset that no file has. That is no fault of storage."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._size = file, file.seek(0, os.SEEK_END)
        self.name, self.read, self.tell = getattr(file, "name", ""), file.read, file.tell
        file.seek(0)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        place = offset + (0, self._file.tell(), self._size)[whence]
        return self._file.seek(place) if 0 <= place < _LARGEST_FILE_BYTES else -errno.EINVAL


def open_container(file: IO[bytes], hwaccel: HWAccel | None = None) -> av.container.InputContainer:
    file.seek(0)
    head = file.read(12)
    if not head:
        raise VideoError("empty_file", "the file is empty")
    try:
        return av.open(
            _Bounded(file), "r", options=_OPTIONS, metadata_errors="replace", hwaccel=hwaccel
        )
    except av.FFmpegError as error:
        if is_hls_part(head):
            raise VideoError(
                "not_a_video", f"it is the playlist or a piece of an HLS recording. {JOIN_HLS}"
            ) from error
        if head[4:8] == b"ftyp":
            raise VideoError(
                "no_index",
                "the MP4 index is missing or damaged: the recording or the copy did not finish",
            ) from error
        raise VideoError(
            "not_a_video", f"the contents are not in any known video format ({error.strerror})"
        ) from error


@contextmanager
def opened_aside(file: IO[bytes]) -> Iterator[av.container.InputContainer]:
    """The file from its start, without disturbing a container that is reading it."""
    place = file.tell()
    try:
        with open_container(file) as container:
            yield container
    finally:
        file.seek(place)
