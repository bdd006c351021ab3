"""Choosing the decoder for a file."""

from typing import IO

from grounding.choices import Decoder
from grounding.video.reader import VideoReader


def open_video(file: IO[bytes], decoder: Decoder) -> tuple[VideoReader, str | None]:
    """The reader, and a note for the user if it is not the one asked for."""
    return VideoReader(file), None
