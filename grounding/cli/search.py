"""`grounding search`."""

import logging
from dataclasses import replace
from typing import Annotated

from typer import Option

from grounding.cli.exporting import ExportContext, Format, choose_format, write_hits
from grounding.cli.job_options import (
    Corrections,
    Model,
    Verifier,
    VerifierModel,
    Verify,
    VerifyLimit,
)
from grounding.cli.terminal import Verbose, start_logging
from grounding.errors import InputError

log = logging.getLogger(__name__)


def search(
    index: Annotated[str, Option(metavar="FOLDER", help="Made by `grounding index`.")],
    query: Annotated[
        list[str] | None, Option("--query", "-q", metavar="SENTENCE", help="May be repeated.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="Text, CSV, TSV, JSON, JSON Lines or Parquet.")
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="IMAGE", help="A picture, or a .jsonl file whose first hit is the example."),
    ] = None,
    limit: Annotated[int, Option(metavar="N", help="The most hits for each sentence.")] = 20,
    videos: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Only these. May be repeated.")
    ] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="Such as 2024-05-01T21:30. UTC by default.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="A date includes its day.")] = None,
    zone: Annotated[
        str | None,
        Option(metavar="X1,Y1,X2,Y2", help="Only this part of the picture, from 0 to 1."),
    ] = None,
    top_k: Annotated[
        str | None,
        Option(metavar="N|all", help="Hits from one video. Default: the best of each moment."),
    ] = None,
    threshold: Annotated[float, Option(metavar="X", help="The score that counts as found.")] = 0.5,
    strict: Annotated[
        bool, Option("--strict", help="Refuse a sentence that has ignored or unknown words.")
    ] = False,
    corrections: Corrections = None,
    model: Model = None,
    verify: Verify = False,
    verifier: Verifier = None,
    verifier_model: VerifierModel = None,
    verify_limit: VerifyLimit = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say how many calls --verify would make.")
    ] = False,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the suffix of -o, else table.")
    ] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="PATH")] = None,
    verbose: Verbose = False,
) -> None:
    """Print the best hits in an index. It needs neither Ray nor the videos."""
    start_logging(verbose)
    if bool(query or queries) == bool(like):
        raise InputError("give either sentences with -q or --queries, or a picture with --like.")
    if like and (corrections or verify):
        flag = "--verify judges" if verify else "--corrections are verdicts on"
        raise InputError(f"{flag} sentences, so that cannot go with --like.")
    form = choose_format(form, output)
    from grounding.cli.displays import print_hits, step_display
    from grounding.io.storage import Location
    from grounding.query.example_files import read_example
    from grounding.query.filters import Filters
    from grounding.query.ignored import check_ignored
    from grounding.query.learning.files import CorrectionFiles
    from grounding.query.limits import read_limits
    from grounding.query.queries import read_queries
    from grounding.query.searcher import Searcher
    from grounding.query.verifying.settings import verifier_settings
    from grounding.results.hits import hit_of
    from grounding.results.verdicts import HitVerdicts, label_files_of

    filters = Filters.of(videos, since, until, zone)
    limits = read_limits(limit=limit, top_k=top_k, threshold=threshold)
    asked = [] if like else read_queries(query or [], queries)
    check_ignored(asked, strict=strict)
    example = read_example(like) if like else None
    limits["verifier"] = verifier_settings(verify, verifier, verifier_model, verify_limit)
    limits["verify"] = "never" if dry_run else "now"
    searcher = Searcher(index, model, step_display, CorrectionFiles(corrections))
    findings = [searcher.search(example, filters=filters, **limits)] if example else []
    for own in asked:
        within = replace(filters, named=own.video, within_s=own.range_s)
        found = searcher.search(own.sentence, filters=within, **limits)
        findings.append(replace(found, tubes=[t._replace(query_id=own.id) for t in found.tubes]))
    if dry_run:
        print(f"Verifier: {sum(found.calls_left for found in findings):,} calls")
        return
    if cut := [found.tubes[0].sentence for found in findings if found.has_more]:
        others = f" and {len(cut) - 1:,} more sentences" * (len(cut) > 1)
        log.warning('--limit %d left out some hits of "%s"%s', limit, cut[0], others)
    if corrections:
        searcher.verdicts().note_unasked(own.sentence for own in asked)
    places = {"index": index, "corrections": corrections}
    settings = {key: str(Location.parse(place)) for key, place in places.items() if place}
    verdicts = HitVerdicts.read(label_files_of(settings))
    hits = list(verdicts.added_to(hit_of(*tube) for found in findings for tube in found.tubes))
    if form is not Format.TABLE:
        options = {"model": model, "threshold": threshold}
        write_hits(hits, form, output, ExportContext(settings | options, verdicts))
        return
    if hits:
        print_hits(hits)
        print()
    searched = len(searcher.videos_within(filters))
    print(f"{len(hits):,} hit{'s' * (len(hits) != 1)} from a search of {searched:,} videos.")
