"""Choosing the CPU's decoder for a file."""

import io
from typing import IO

from grounding.choices import Decoder
from grounding.video.reader import VideoReader


def open_video(file: IO[bytes], decoder: Decoder) -> tuple[VideoReader, str | None]:
    """The reader, and a note for the user if it is not the one asked for."""
    if decoder is not Decoder.DECORD:
        return VideoReader(file), None
    objection: str | None = "in object storage"
    if isinstance(getattr(file, "raw", None), io.FileIO):
        from grounding.video.decord_reader import DecordReader

        reader = DecordReader(file)
        if (objection := reader.objection()) is None:
            return reader, None
        reader.close()
        file.seek(0)
    return VideoReader(file), f"PyAV, not decord, reads the files that are {objection}"
