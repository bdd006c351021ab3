"""`grounding explain`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.cli.job_options import Corrections, Model
from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import InputError

if TYPE_CHECKING:
    from grounding.query.queries import Query


def explain(
    sentences: Annotated[list[str], Argument(metavar="SENTENCE...")],
    index: Annotated[
        str | None, Option(metavar="FOLDER", help="The index that holds --video.")
    ] = None,
    video: Annotated[
        str | None,
        Option(
            "--video", metavar="VIDEO", help="Its id, path or name: say why it is found or not."
        ),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="TIME", help="A time in that video, such as 90.5 or 1:30.5.")
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="X", help="The score that counts as found. Default: 0.5.")
    ] = None,
    corrections: Corrections = None,
    model: Model = None,
    verbose: Verbose = False,
) -> None:
    """Show how each sentence is read, and why it is found or missed in an indexed video."""
    start_logging(verbose)
    if index and not video:
        raise InputError("--index needs --video: the id, path or name of the video to explain.")
    if video and not index:
        raise InputError("--video needs --index: the folder that `grounding index` made.")
    if not video and (at, threshold, corrections) != (None, None, None):
        raise InputError("--at, --threshold and --corrections need --index and --video.")
    from grounding.query.models import stored_manifest
    from grounding.query.queries import read_queries, seconds

    stored_manifest(model)  # every bundle reads sentences alike, but a wrong name is an error
    queries = read_queries(sentences, None)
    if not (index and video):
        for query in queries:
            _print_reading(query)
        return
    from grounding.cli.diagnosis import describe
    from grounding.cli.displays import step_display
    from grounding.io.tables import TableRow
    from grounding.query.examining import examine
    from grounding.query.learning.files import CorrectionFiles
    from grounding.query.limits import read_limits
    from grounding.query.searcher import Searcher

    at_s = seconds(TableRow("explain", {"--at": at}), "--at")
    if at is not None and at_s is None:  # what a table may have in an empty cell
        raise InputError(f'--at "{at}" is not a time. Write seconds (90.5) or 00:01:30.5.')
    limits = read_limits(limit=1, top_k=None, threshold=0.5 if threshold is None else threshold)
    searcher = Searcher(index, model, step_display, CorrectionFiles(corrections))
    named = searcher.video_named(video)
    for query in queries:
        examination = examine(searcher, query.sentence, named, at_s, limits["threshold"])
        _print_reading(query)
        print(*map(plain, describe(examination)), "", sep="\n")
    if corrections:
        searcher.verdicts().note_unasked(query.sentence for query in queries)


def _print_reading(query: "Query") -> None:
    from grounding.cli.displays import print_table
    from grounding.language import explaining
    from grounding.query.ignored import check_ignored

    print(plain(query.sentence))
    print_table(("part", "read as", "judged by"), list(explaining.explain(query.reading)))
    if query.reading.names_a_time:  # the table does not name the options
        check_ignored([query], strict=False)
    print()
