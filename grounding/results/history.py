"""What an output remembers of its runs, in `job.json`. Each time is by the drivers' clocks."""

from datetime import UTC, datetime, timedelta
from typing import Any, Self

from pydantic import BaseModel


class History(BaseModel):
    started_at: datetime | None = None  # of the latest run
    is_finished: bool = True
    new_since: datetime | None = None  # the start of the first run after the last that finished
    updated_at: datetime | None = None  # rows that were committed earlier are of other settings
    verified_until: datetime | None = None  # earlier videos have been through the verifier
    posted_until: datetime | None = None  # the webhook has every hit that was found earlier

    @classmethod
    def of(cls, job: dict[str, Any] | None) -> Self:
        return cls.model_validate((job or {}).get("history", {}))

    def now(self) -> datetime:
        """Later than all that it holds, even on a machine whose clock is behind."""
        times = (value for value in dict(self).values() if isinstance(value, datetime))
        return max([datetime.now(UTC), *(at + timedelta(microseconds=1) for at in times)])

    def begin_run(self, *, is_update: bool) -> datetime:
        self.started_at = now = self.now()
        self.new_since = now if self.is_finished else self.new_since
        self.updated_at = now if is_update else self.updated_at
        self.is_finished = False
        return now
