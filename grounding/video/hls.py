"""Telling the parts of an HLS or DASH recording, none of which can be played alone."""

import os
from typing import IO

PIECE_SUFFIX = ".m4s"
JOIN_HLS = "Join the pieces first, by their playlist: ffmpeg -i index.m3u8 -c copy joined.mp4"
_LARGEST_START_BYTES = 1 << 16


def is_hls_part(head: bytes) -> bool:
    """Is it a playlist or a piece, going by a file's first bytes?"""
    return head.startswith(b"#EXTM3U") or head[4:8] in (b"styp", b"sidx", b"moof")


def is_hls_start(file: IO[bytes]) -> bool:
    """Is it the header of a fragmented MP4, with no fragment?"""
    if file.seek(0, os.SEEK_END) > _LARGEST_START_BYTES:
        return False
    file.seek(0)
    data = file.read()
    return b"mvex" in data and b"moof" not in data
