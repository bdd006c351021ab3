"""Whether a setback is the video's fault, and when to stop trying it."""

import os
from collections import defaultdict
from collections.abc import Collection

from grounding.errors import GroundingError
from grounding.pipeline.messages import Setback
from grounding.results.schema import VideoRows, failed_rows
from grounding.video.finding import VideoFile

# A shared actor's death cannot be laid to one video, so it is borne for longer.
_CREW_PATIENCE = 3
_FAILURES = {
    "crash": ("decoder_crashed", "the decoder crashed on this file"),
    "hang": ("decoder_timeout", "the decoder hung on this file"),
    "storage": ("unreadable", "the file cannot be read"),
    "crew": ("worker_crashed", "a worker died while on this video"),
    "internal": ("internal_error", "grounding has a fault that this video sets off"),
}


class Blame:
    def __init__(self, attempts: int) -> None:
        self._attempts = attempts
        self._strikes: dict[tuple[str, str], list[set[str | None]]] = defaultdict(list)

    def judge(
        self,
        video: VideoFile,
        setback: Setback,
        nodes_used: set[str | None],
        nodes_alive: Collection[str],
    ) -> VideoRows | None:
        """A `failed` row, or None to try again. Raises where the whole job cannot go on."""
        if setback.kind == "fatal":
            raise GroundingError(setback.message)
        if setback.kind in ("storage", "hang"):
            _check_source(video, setback.message)
        strikes = self._strikes[video.id, "crew" if setback.kind == "crew" else "own"]
        strikes.append(nodes_used)
        # Ray may learn of a node's death late, so every strike is weighed again.
        counted = sum(all(node in nodes_alive for node in used) for used in strikes)
        if counted < self._attempts * (_CREW_PATIENCE if setback.kind == "crew" else 1):
            return None
        code, words = _FAILURES[setback.kind]
        return failed_rows(video, code, f"{words} ({setback.message}; {counted} attempts)")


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
