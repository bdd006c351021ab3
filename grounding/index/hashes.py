"""The index's record of which content each path held, so that a file is read whole only once."""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from pydantic import BaseModel

from grounding.errors import GroundingError
from grounding.index.entries import FORMAT_VERSION, Place, read_record, write_record
from grounding.io.files import COARSEST_CLOCK_S
from grounding.io.storage import FileVersion, Location
from grounding.video.content import Content, content_hash


class HashRecord(BaseModel):
    format_version: int = FORMAT_VERSION
    video: str
    content: Content


@dataclass(frozen=True, slots=True)
class StoredHashes:
    index: Place

    def known(self, video: Location, version: FileVersion) -> Content | None:
        record = read_record(self._place(video), HashRecord)
        return record.content if record and record.content.version == version else None

    def content_of(
        self,
        video: Location,
        version: FileVersion,
        file: IO[bytes],
        on_block: Callable[[], None] = lambda: None,
    ) -> Content:
        """`version` is from before `file` was opened."""
        if known := self.known(video, version):
            return known
        is_settled = abs(time.time() - version.modified_ns / 1e9) > COARSEST_CLOCK_S
        content = Content(version, content_hash(file, on_block))
        if is_settled and video.version() == version:
            with suppress(GroundingError):  # an index that is read-only still answers
                write_record(self._place(video), HashRecord(video=str(video), content=content))
        return content

    def _place(self, video: Location) -> Place:
        name = hashlib.sha256(str(video).encode()).hexdigest()[:32]
        return self.index / "hashes" / name[:2] / f"{name}.json"
