"""`grounding demo`."""

from typing import Annotated

from typer import Option

from grounding.cli.report import report
from grounding.cli.run import run_and_show
from grounding.cli.terminal import Verbose, start_logging

SENTENCES = ["a man in a suit", "who is riding the bicycle?", "an elephant"]


def demo(
    output: Annotated[str, Option("--output", "-o", metavar="OUT")] = "out/demo",
    verbose: Verbose = False,
) -> None:
    """Ask three sentences of a sample clip. One of them is not there."""
    start_logging(verbose)
    from grounding.planning.spec import make_spec
    from grounding.video.samples import sample_clip

    run_and_show(
        make_spec(None, sources=[str(sample_clip("bikes.mp4"))], sentences=SENTENCES, output=output)
    )
    report(output)
