"""`grounding status`."""

import json
import time
from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging

_WATCH_EVERY_S = 5


def status(
    output: Annotated[str, Argument(metavar="OUT", help="A job's output, or an index.")],
    watch: Annotated[bool, Option("--watch", help="Keep reporting until the job ends.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
    verbose: Verbose = False,
) -> None:
    """Say how a job is doing, from any machine that can read its output."""
    start_logging(verbose)
    from grounding.cli.displays import duration
    from grounding.results.status import read_status

    while True:
        now = read_status(output)
        counts = (
            ", ".join(f"{count:,} {name}" for name, count in now.by_status.items()) or "none done"
        )
        lines = [
            ("State", f"{now.state}{_ADVICE.get(now.state, '')}"),
            ("Videos", f"{sum(now.by_status.values()):,} of {now.videos:,} ({counts})"),
            (
                "Rate",
                now.video_seconds_a_second
                and f"{now.video_seconds_a_second:,.1f} s of video a second",
            ),
            ("Time left", now.seconds_left and duration(now.seconds_left)),
            ("Bottleneck", now.bottleneck and f"the {now.bottleneck} actors"),
            (
                "Index",
                now.indexed_s is not None
                and f"{now.indexed_videos:,} videos ({duration(now.indexed_s)}) in the catalogue",
            ),
            ("Size", now.indexed_bytes and f"{now.indexed_bytes / 1e6:,.1f} MB"),
            (
                "Hits",
                now.found_hits is not None and f"{now.found_hits:,} found, {now.new_hits:,} new",
            ),
            ("Unread", now.unread_folders and f"{now.unread_folders:,} folders"),
            ("Failures", ", ".join(f"{count:,} {code}" for code, count in now.failures.items())),
            ("Notes", ", ".join(f"{count:,} {note}" for note, count in now.notes.items())),
            (
                "Last heard",
                now.silent_s is not None and f"{duration(now.silent_s)} ago, from {now.host}",
            ),
        ]
        text = "\n".join(plain(f"{name + ':':12}{value}") for name, value in lines if value)
        print(json.dumps(asdict(now)) if as_json else text + "\n" * watch, flush=True)
        if not watch or now.state != "running":
            return
        time.sleep(_WATCH_EVERY_S)


_ADVICE = dict.fromkeys(("dead", "interrupted", "failed"), " (run the same command to resume)")
