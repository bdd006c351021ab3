"""`grounding doctor`."""

import typer

from grounding.cli.terminal import Verbose, start_logging


def doctor(verbose: Verbose = False) -> None:
    """Check drivers, libraries, engines, decoders and caches."""
    start_logging(verbose)
    from grounding.cli.checkup import examine
    from grounding.cli.displays import print_table

    findings = list(examine())
    print_table(("", "state", "detail"), [(f.subject, f.state, f.detail) for f in findings])
    if any(finding.state == "problem" for finding in findings):
        raise typer.Exit(1)
