"""The `grounding` command."""

import os
import re
import signal
import sys
import traceback
from typing import Annotated

import typer

from grounding import __version__
from grounding.cli import (
    clips,
    demo,
    doctor,
    evaluate,
    explain,
    export,
    forget,
    index,
    jobs,
    render,
    report,
    results,
    run,
    search,
    serve,
    status,
    submit,
    train,
)
from grounding.cli.terminal import plain
from grounding.errors import GroundingError

app = typer.Typer(
    help="Find whether, when and where the things that sentences describe appear in videos.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    run.run,
    index.index,
    search.search,
    serve.serve,
    demo.demo,
    explain.explain,
    status.status,
    results.results,
    report.report,
    render.render,
    clips.clips,
    forget.forget,
    submit.submit,
    export.export,
    train.train,
    evaluate.evaluate,
    doctor.doctor,
):
    app.command()(command)
app.add_typer(jobs.app, name="jobs")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def _terminate(number: int, _: object) -> None:
    raise SystemExit(128 + number)


def _restart_with_text_arguments() -> None:
    """Ray reads this process's command line, and fails on a file name that is not UTF-8."""
    given = sys.argv[1:]
    if re.search(r"[\udc80-\udcff]", "".join(given)):
        from grounding.io.storage import printable

        os.execv(sys.executable, [*sys.orig_argv[: -len(given)], *map(printable, given)])


def main() -> None:
    _restart_with_text_arguments()
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="grounding")
    except BrokenPipeError:  # as under `| head`
        sys.stdout = None  # type: ignore[assignment, unused-ignore]
    except Exception as error:
        if "--verbose" in sys.argv or "-v" in sys.argv:
            traceback.print_exc()
        if isinstance(error, GroundingError | OSError):
            message = str(error)
        else:
            message = f"grounding has a fault: {error!r}. Run again with --verbose to see where."
        print(f"error: {plain(message)}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
