"""`grounding render`."""

from typing import Annotated

from typer import Option

from grounding.cli.results import Exact, Hits, MinScore, Sentence, Source, Video
from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import GroundingError


def render(
    folder: Hits,
    sentence: Sentence = None,
    video: Video = None,
    exact: Exact = False,
    min_score: MinScore = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="Only the best N.")] = 20,
    margin: Annotated[
        float, Option(metavar="SECONDS", min=0, help="Shown before and after.")
    ] = 0.5,
    source: Source = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FOLDER", help="Default: OUT/clips.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Write the best hits as H.264 clips with their boxes drawn."""
    start_logging(verbose)
    from grounding.io.storage import Location
    from grounding.results.copies import record_export
    from grounding.results.folder import CLIPS
    from grounding.results.hits import HitFilter, best_hits
    from grounding.results.locating import VideoLocator
    from grounding.results.rendering import render_hits
    from grounding.results.saved import open_hits

    job = open_hits(folder)
    best = best_hits(job, HitFilter(sentence, video, min_score, exact), limit, with_spans=True)
    destination = Location.parse(output) if output else job.home / CLIPS
    missed = 0
    for file in render_hits(best.hits, VideoLocator(job, source or []), destination, margin):
        missed += file is None
        if file:
            print(plain(str(file)))
    record_export(destination, job.spec(), job)
    if not 0 < best.matching <= limit:
        print(f"{best.matching:,} hits match{'; --limit takes more' if best.hits else ''}.")
    if missed:
        raise GroundingError(f"{missed} clips could not be made.")
