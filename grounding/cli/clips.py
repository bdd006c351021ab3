"""`grounding clips`."""

from typing import Annotated

from typer import Option

from grounding.cli.results import Exact, Hits, Labels, MinScore, NewSince, Sentence, Source, Video
from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import GroundingError


def clips(
    folder: Hits,
    output: Annotated[str, Option("--output", "-o", metavar="FOLDER")],
    sentence: Sentence = None,
    video: Video = None,
    exact: Exact = False,
    min_score: MinScore = None,
    new_since: NewSince = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the best N hits.")] = None,
    margin: Annotated[float, Option(metavar="SECONDS", min=0, help="Kept before and after.")] = 1.0,
    labels: Labels = None,
    source: Source = None,
    verbose: Verbose = False,
) -> None:
    """Cut hits out of their videos, with their sound and a manifest, to hand on."""
    start_logging(verbose)
    from grounding.io.storage import Location
    from grounding.query.filters import read_time
    from grounding.results.copies import record_export
    from grounding.results.handover import MANIFEST, cut_clips
    from grounding.results.hits import HitFilter, all_hits
    from grounding.results.locating import VideoLocator
    from grounding.results.saved import open_hits
    from grounding.results.verdicts import HitVerdicts

    job, destination = open_hits(folder), Location.parse(output)
    verdicts, since = HitVerdicts.of_output(job, labels), read_time("--new-since", new_since)
    wanted = HitFilter(sentence, video, min_score, exact, since, verdicts.wrong_in(job))
    hits, made, missed = verdicts.added_to(all_hits(job, wanted, limit)), 0, 0
    record_export(destination, job.spec(), job)
    for file in cut_clips(hits, VideoLocator(job, source or []), destination, margin):
        made, missed = made + bool(file), missed + (file is None)
        if file:
            print(plain(str(file)))
    print(plain(f"Clips cut: {made:,}. They are listed in {destination / MANIFEST}."))
    if wanted.without:
        print(f"{len(wanted.without):,} hits are marked wrong, and are left out.")
    if missed:
        raise GroundingError(f"{missed} clips could not be made.")
