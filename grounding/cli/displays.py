"""Progress bars and tables. Off a terminal, a bar becomes an occasional line."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, TaskProgressColumn, TextColumn
from rich.progress import Progress as Bar
from rich.table import Table
from rich.text import Text

from grounding.cli.terminal import logs_json, plain

if TYPE_CHECKING:
    from grounding.jobs.progress import Progress

_LINE_EVERY_S = 30.0
log = logging.getLogger(__name__)
Update = Callable[[float, str, dict[str, Any]], None]  # the share done, in words, and as fields


@contextmanager
def progress_bar(*, every_change: bool = False) -> Iterator[Update]:
    console = Console(stderr=True)
    if console.is_terminal and not logs_json():
        columns = (
            BarColumn(24),
            TaskProgressColumn(),
            TextColumn("{task.description}", markup=False),
        )
        with Bar(*columns, console=console, transient=True) as bar:
            task = bar.add_task("starting", total=1)
            yield lambda share, words, _: bar.update(task, completed=share, description=words)
        return
    shown_at = time.monotonic()

    def update(share: float, words: str, fields: dict[str, Any]) -> None:
        nonlocal shown_at
        if every_change or time.monotonic() - shown_at >= _LINE_EVERY_S:
            shown_at = time.monotonic()
            if logs_json():
                log.handle(
                    log.makeRecord(
                        log.name, logging.INFO, "", 0, words, (), None, extra={"fields": fields}
                    )
                )
            else:
                print(f"[{share:4.0%}] {words}", file=sys.stderr, flush=True)

    yield update


@contextmanager
def step_display(steps: int) -> Iterator[Callable[[str], None]]:
    shares = (step / steps for step in range(sys.maxsize))
    with progress_bar(every_change=True) as update:
        yield lambda words: update(next(shares), words, {})


@contextmanager
def job_display() -> Iterator[Callable[["Progress"], None]]:
    with progress_bar() as update:
        yield lambda progress: update(
            progress.share_done, progress_words(progress), asdict(progress)
        )


def progress_words(progress: "Progress") -> str:
    if progress.texts:
        return f"embedding the sentences: {progress.texts[0]:,}/{progress.texts[1]:,} texts"
    if progress.checks:
        return f"verifying the best hits: {progress.checks[0]:,}/{progress.checks[1]:,}"
    words = [f"{progress.videos_done:,}/{progress.videos:,} videos"]
    if failed := progress.by_status.get("failed"):
        words.append(f"{failed:,} failed")
    if progress.video_seconds_a_second is not None:
        words.append(f"{progress.video_seconds_a_second:,.1f} s of video a second")
    if progress.seconds_left is not None:
        words.append(f"{duration(progress.seconds_left)} left")
    return ", ".join(words)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(min(seconds, 1e9))))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, heading in enumerate(headings):
        short = all(len(str(row[place])) <= 18 for row in rows)
        table.add_column(heading, overflow="fold", no_wrap=short)
    for row in rows:
        table.add_row(*(Text(plain(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 200).print(table)


def print_hits(hits: Sequence[dict[str, Any]], new_since: datetime | None = None) -> None:
    from grounding.io.times import clock, wall_clock
    from grounding.results.evidence import NOT_JUDGED, answer_of, parts_of, unjudged
    from grounding.results.pictures import CORNERS, key_box

    rows = []
    for hit in hits:
        when = where = at = ""
        if hit["boxes"]:
            when = f"{clock(hit['start_s'])} - {clock(hit['end_s'])}"
            where = " ".join(f"{key_box(hit)[name]:.0f}" for name in CORNERS)
            at = wall_clock(hit["start_at"]) if hit["start_at"] else ""
        verdict = hit["sentence"], "yes" if hit["found"] else "no", f"{hit['score']:.2f}"
        notes = [*hit["notes"], *(f"{text} {NOT_JUDGED}" for text in unjudged(parts_of(hit)))]
        notes += answer_of(hit) + ([f"marked {hit['verdict']}"] if hit.get("verdict") else [])
        verified = "" if hit["verified"] is None else f"{hit['verified']:.2f}"
        first_at = hit["found"] and hit["first_found_at"]
        is_new = bool(new_since and first_at and datetime.fromisoformat(first_at) >= new_since)
        rows.append(
            (*verdict, hit["video_id"], when, where, at, verified, "new" * is_new, ", ".join(notes))
        )
    headings = (
        "sentence",
        "found",
        "score",
        "video",
        "when",
        "box midway",
        "clock (UTC)",
        "verified",
        "new",
        "notes",
    )
    shown = [n for n in range(len(headings)) if n < 6 or any(row[n] for row in rows)]
    print_table([headings[n] for n in shown], [[row[n] for n in shown] for row in rows])
