"""`grounding report`."""

import sys
from typing import Annotated

from typer import Option

from grounding.cli.results import Exact, Hits, Labels, MinScore, Sentence, Source, Video
from grounding.cli.terminal import Verbose, plain, start_logging


def report(
    folder: Hits,
    sentence: Sentence = None,
    video: Video = None,
    exact: Exact = False,
    min_score: MinScore = None,
    source: Source = None,
    labels: Labels = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most hits to show. Default: 48, or one a sentence."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Default: OUT/report.html.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Write one self-contained page of the best hits."""
    start_logging(verbose)
    from grounding.cli.displays import progress_bar
    from grounding.io.ownership import require_replaceable
    from grounding.io.storage import Location
    from grounding.results.copies import record_export
    from grounding.results.hits import HitFilter
    from grounding.results.locating import VideoLocator
    from grounding.results.report import PAGE_SIGNATURE, report_page
    from grounding.results.saved import open_hits
    from grounding.results.verdicts import HitVerdicts

    job = open_hits(folder)
    file = Location.parse(output) if output else job.home / "report.html"
    require_replaceable(file, PAGE_SIGNATURE)
    wanted, locator = HitFilter(sentence, video, min_score, exact), VideoLocator(job, source or [])
    with progress_bar(every_change=True) as update:

        def progress(done: int, total: int) -> None:
            # Off a terminal each update is a line, so there it comes once in each fifth.
            if sys.stderr.isatty() or 5 * done // total > 5 * (done - 1) // total:
                update(done / total, f"{done:,}/{total:,} clips", {})

        page = report_page(
            job, locator, wanted, limit, progress, HitVerdicts.of_output(job, labels)
        )
    file.write(page.encode())
    record_export(file, job.spec(), job)
    print(plain(f"Report:   {file}"))
