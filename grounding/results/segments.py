"""Where a job with no index keeps the segments of long videos, until their rows are committed."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from grounding.io.storage import Location

SEGMENTS = ".segments"


def folder_name(video_id: str) -> str:
    return hashlib.sha256(video_id.encode(errors="surrogatepass")).hexdigest()[:16]


def drop_segments(output: Location, video_ids: Iterable[str]) -> None:
    """What cannot be deleted now is tried again when the job is next run."""
    root = output / SEGMENTS
    with suppress(OSError):
        if names := set(root.names()):
            for name in names.intersection(map(folder_name, video_ids)):
                (root / name).delete_folder()


def drop_empty_folder(output: Location) -> None:
    """Only once no worker is left to write there."""
    (output / SEGMENTS).delete_if_empty()
