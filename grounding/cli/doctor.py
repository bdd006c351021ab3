"""`grounding doctor`."""

from typing import Annotated

import typer

from grounding.cli.terminal import Verbose, start_logging


def doctor(
    model: Annotated[
        str | None,
        typer.Option(metavar="BUNDLE", help="Default: the shipped model, prepared if need be."),
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Check drivers, libraries, decoders and caches, and send a sentence through the models."""
    start_logging(verbose)
    from grounding.cli.checkup import examine
    from grounding.cli.displays import print_table, step_display

    findings = list(examine(model, step_display))
    print_table(("", "state", "detail"), [(f.subject, f.state, f.detail) for f in findings])
    if any(finding.state == "problem" for finding in findings):
        raise typer.Exit(1)
