"""`grounding report`."""

import sys
from typing import Annotated

from typer import Argument, Option

from grounding.cli.results import Exact, MinScore, Sentence, Source, Video
from grounding.cli.terminal import Verbose, plain, start_logging


def report(
    folder: Annotated[str, Argument(metavar="OUT")],
    sentence: Sentence = None,
    video: Video = None,
    exact: Exact = False,
    min_score: MinScore = None,
    source: Source = None,
    limit: Annotated[
        int | None,
        Option(metavar="N", min=1, help="The most hits to show. Default: 48, or one a sentence."),
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Default: OUT/report.html.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Write one self-contained page of a job's best hits."""
    start_logging(verbose)
    from grounding.cli.displays import progress_bar
    from grounding.io.ownership import require_replaceable
    from grounding.io.storage import Location
    from grounding.results.folder import OutputFolder
    from grounding.results.hits import HitFilter
    from grounding.results.locating import VideoLocator
    from grounding.results.report import PAGE_SIGNATURE, report_page

    job = OutputFolder.of_job(folder)
    file = Location.parse(output) if output else job.location / "report.html"
    require_replaceable(file, PAGE_SIGNATURE)
    wanted, locator = HitFilter(sentence, video, min_score, exact), VideoLocator(job, source or [])
    with progress_bar(every_change=True) as update:

        def progress(done: int, total: int) -> None:
            # Off a terminal each update is a line, so there it comes once in each fifth.
            if sys.stderr.isatty() or 5 * done // total > 5 * (done - 1) // total:
                update(done / total, f"{done:,}/{total:,} clips", {})

        page = report_page(job, locator, wanted, limit, progress)
    file.write(page.encode())
    print(plain(f"Report:   {file}"))
