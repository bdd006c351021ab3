"""A video as something has recorded it, for choosing what to forget."""

from typing import NamedTuple


class Trace(NamedTuple):
    id: str
    address: str
    content_hash: str  # empty for a file that could not be read
    ended_s: float  # since the epoch: by its recording time, or else by its file's date

    @property
    def place(self) -> tuple[str, str]:
        return self.address, self.content_hash
