"""`grounding submit`."""

from typing import Annotated

from typer import Argument

from grounding.cli.job_options import Corrections
from grounding.cli.jobs import Address
from grounding.cli.terminal import Verbose, start_logging


def submit(
    spec: Annotated[str, Argument(metavar="SPEC.yaml")],
    address: Address,
    corrections: Corrections = None,
    verbose: Verbose = False,
) -> None:
    """Start a job on a Ray cluster, and print its id. A spec with no sentences fills its index."""
    start_logging(verbose)
    from grounding.io.yaml_files import read_yaml
    from grounding.jobs.spec import make_spec

    keys = {key for key, value in read_yaml(spec).items() if value}
    only_indexes = "index" in keys and not keys & {"sentences", "queries"}
    checked = make_spec(spec, index_only=only_indexes or None, corrections=corrections)
    from grounding.jobs import submission

    print(submission.submit(checked, address))
