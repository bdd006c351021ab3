"""`grounding explain`."""

from typing import Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging


def explain(
    sentences: Annotated[list[str], Argument(metavar="SENTENCE...")],
    model: Annotated[
        str | None,
        Option(metavar="BUNDLE", help="Default: the shipped."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Show how each sentence is read, and which of its words are ignored."""
    start_logging(verbose)
    from grounding.cli.displays import print_table
    from grounding.language import explaining
    from grounding.query.ignored import check_ignored
    from grounding.query.models import stored_manifest
    from grounding.query.queries import read_queries

    stored_manifest(model)  # every bundle reads sentences alike, but a wrong name is an error
    for query in read_queries(sentences, None):
        print(plain(query.sentence))
        parts = explaining.explain(query.reading)
        print_table(("part", "read as", "judged by"), list(parts))
        if query.reading.names_a_time:  # the table does not name the options
            check_ignored([query], strict=False)
        print()
