"""`grounding demo`."""

import os
import shlex
import sys
from typing import Annotated

from typer import Option

from grounding.cli.report import report
from grounding.cli.run import run_and_show
from grounding.cli.terminal import Verbose, plain, start_logging

SENTENCES = ["a man in a suit", "who is riding the bicycle?", "an elephant"]


def demo(
    output: Annotated[str, Option("--output", "-o", metavar="OUT")] = "out/demo",
    verbose: Verbose = False,
) -> None:
    """Ask three sentences of a sample clip. One of them is not there."""
    start_logging(verbose)
    from grounding.jobs.spec import make_spec
    from grounding.video.samples import sample_clip

    clip, index = str(sample_clip("bikes.mp4")), os.path.join(output, "index")
    run_and_show(make_spec(None, sources=[clip], sentences=SENTENCES, output=output, index=index))
    report(output)
    program = sys.argv[0] if os.path.basename(sys.argv[0]) == "grounding" else "grounding"
    print("\nTo ask your own sentences in a browser:")
    print(plain(f"  {shlex.join([program, 'serve', '--index', index])}"))
