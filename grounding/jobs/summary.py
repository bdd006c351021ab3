"""What a job returns."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class JobSummary:
    """What a job's output holds, earlier runs included.

    Attributes:
        output: Its full path or URI.
        ok: The videos that were read whole.
        partial: The damaged videos, of which the readable part was used.
        failed: The videos that have no answers.
        processed: The videos that this run did.
        engine: The runtime that the models last ran on; None if they never have.
        gone: The videos that the archive has lost. The counts above leave them out.
        unread_folders: The folders that could not be read. No count has their videos.
        found_hits: The rows that are found.
        new_hits: Those that this run, or an unfinished one before it, was the first to find.
    """

    output: str
    ok: int
    partial: int
    failed: int
    processed: int
    engine: str | None
    gone: int = 0
    unread_folders: int = 0
    found_hits: int = 0
    new_hits: int = 0

    @property
    def failed_share(self) -> float:
        """Of all the videos, those that are failed or partial."""
        return (self.partial + self.failed) / max(self.ok + self.partial + self.failed, 1)
