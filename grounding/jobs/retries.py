"""Whether a failure is the video's fault, and when to stop trying it."""

import os
from collections import defaultdict
from collections.abc import Collection

from grounding.errors import GroundingError
from grounding.jobs.actors.messages import Failure
from grounding.results.schema import VideoRows, failed_rows
from grounding.video.finding import VideoFile
from grounding.video.segments import Span

# An actor that serves many videos may have died of any of them, so each video is given this many
# times its usual attempts.
_SHARED_ACTOR_ATTEMPTS = 3
_FAILURES = {
    "crash": ("decoder_crashed", "the decoder crashed on this file"),
    "hang": ("decoder_timeout", "the decoder hung on this file"),
    "storage": ("unreadable", "the file cannot be read"),
    "lost_actor": ("worker_crashed", "a worker died while on this video"),
    "internal": ("internal_error", "grounding has a fault that this video sets off"),
}


class RetryPolicy:
    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._failures: dict[tuple[str, Span | None, bool], list[set[str | None]]] = defaultdict(
            list
        )

    def on_failure(
        self,
        video: VideoFile,
        failure: Failure,
        nodes_used: set[str | None],
        nodes_alive: Collection[str],
        span: Span | None = None,
    ) -> VideoRows | None:
        """A `failed` row, or None to try again. Raises where the whole job cannot go on.

        Each segment of a long video has attempts of its own.
        """
        if failure.kind == "fatal":
            raise GroundingError(failure.message)
        if failure.kind in ("storage", "hang"):
            _check_source(video, failure.message)
        earlier = self._failures[video.id, span, failure.kind == "lost_actor"]
        earlier.append(nodes_used)
        # An attempt on a node that has died does not count. Ray may notice that late, so the
        # earlier attempts are checked again each time.
        counted = sum(all(node in nodes_alive for node in used) for used in earlier)
        if counted < self._attempts * (
            _SHARED_ACTOR_ATTEMPTS if failure.kind == "lost_actor" else 1
        ):
            return None
        code, words = _FAILURES[failure.kind]
        return failed_rows(video, code, f"{words} ({failure.message}; {counted} attempts)")


def _check_source(video: VideoFile, cause: str) -> None:
    """An unplugged disk leaves its mount point missing or empty."""
    root = video.root
    try:
        if root.is_local:
            with os.scandir(root.path) as entries:
                present = next(entries, None) is not None
        else:
            present = root.exists()
    except OSError:
        present = False
    if not present:
        raise GroundingError(
            f"the source {root} can no longer be read ({cause}). What was finished is committed; "
            "bring the source back, here or at another path, and run the job again to resume."
        )
