"""`grounding search`."""

from typing import Annotated

from typer import Option

from grounding.cli.exporting import Format, choose_format, write_hits
from grounding.cli.job_options import Corrections, Model
from grounding.cli.terminal import Verbose, start_logging
from grounding.errors import InputError


def search(
    index: Annotated[str, Option(metavar="FOLDER", help="Made by `grounding index`.")],
    query: Annotated[
        list[str] | None, Option("--query", "-q", metavar="SENTENCE", help="May be repeated.")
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
    form: Annotated[
        Format | None, Option("--format", help="Default: by the suffix of -o, else table.")
    ] = None,
    output: Annotated[str | None, Option("--output", "-o", metavar="PATH")] = None,
    verbose: Verbose = False,
) -> None:
    """Print the best hits in an index. It needs neither Ray nor the videos."""
    start_logging(verbose)
    if bool(query) == bool(like):
        raise InputError("give either a sentence with -q, or a picture with --like.")
    if like and corrections:
        raise InputError("--corrections are verdicts on sentences, so they cannot go with --like.")
    form = choose_format(form, output)
    from grounding.cli.displays import print_hits, step_display
    from grounding.query.example_files import read_example
    from grounding.query.filters import Filters
    from grounding.query.ignored import check_ignored
    from grounding.query.learning.files import CorrectionFiles
    from grounding.query.limits import read_limits
    from grounding.query.queries import read_queries
    from grounding.query.searcher import Searcher, SentenceOrExample
    from grounding.results.hits import hit_of

    filters = Filters.of(videos, since, until, zone)
    limits = read_limits(limit=limit, top_k=top_k, threshold=threshold)
    queries = read_queries(query, None) if query else []
    check_ignored(queries, strict=strict)
    asked: list[SentenceOrExample] = [read.sentence for read in queries] or [read_example(like)]
    searcher = Searcher(index, model, step_display, CorrectionFiles(corrections))
    found = [tube for item in asked for tube in searcher.search(item, filters=filters, **limits)]
    hits = [hit_of(*tube) for tube in found]
    if corrections:
        searcher.verdicts().note_unasked(read.sentence for read in queries)
    if form is not Format.TABLE:
        write_hits(hits, form, output)
        return
    if hits:
        print_hits(hits)
        print()
    searched = len(searcher.videos_within(filters))
    print(f"{len(hits):,} hit{'s' * (len(hits) != 1)} from a search of {searched:,} videos.")
