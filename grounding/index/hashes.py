"""The index's record of which content each path held, so that a file is read whole only once."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from pydantic import BaseModel

from grounding.errors import GroundingError
from grounding.index.entries import FORMAT_VERSION, Place, read_record, write_record
from grounding.io.files import COARSEST_CLOCK_S
from grounding.io.parallel import parallel_map
from grounding.io.storage import FileVersion, Location
from grounding.video.content import Content, content_hash

_FOLDER = "hashes"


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

    def records(self) -> Iterator[HashRecord]:
        root = self.index / _FOLDER
        files = (root / part / name for part in root.names() for name in (root / part).names())
        return filter(None, parallel_map(lambda file: read_record(file, HashRecord), files))

    def delete(self, video: Location) -> None:
        self._place(video).delete()

    def _place(self, video: Location) -> Place:
        name = hashlib.sha256(str(video).encode()).hexdigest()[:32]
        return self.index / _FOLDER / name[:2] / f"{name}.json"
