"""`grounding submit`."""

from typing import Annotated

from typer import Argument

from grounding.cli.jobs import Address
from grounding.cli.terminal import Verbose, start_logging


def submit(
    spec: Annotated[str, Argument(metavar="SPEC.yaml")], address: Address, verbose: Verbose = False
) -> None:
    """Start a job on a Ray cluster, and print its id."""
    start_logging(verbose)
    from grounding.planning.spec import make_spec

    checked = make_spec(spec)
    from grounding.pipeline import submission

    print(submission.submit(checked, address))
