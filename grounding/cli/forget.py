"""`grounding forget`."""

from typing import Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import InputError


def forget(
    outputs: Annotated[
        list[str] | None, Argument(metavar="[OUT]...", help="Jobs' outputs.")
    ] = None,
    index: Annotated[list[str] | None, Option(metavar="FOLDER", help="May be repeated.")] = None,
    videos: Annotated[
        list[str] | None, Option(metavar="GLOB", help="Files or folders. May be repeated.")
    ] = None,
    older_than: Annotated[
        str | None, Option(metavar="AGE", help="Recorded longer ago than 12h, 30d or 8w.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would go.")] = False,
    verbose: Verbose = False,
) -> None:
    """Remove all that grounding keeps of some videos. The videos themselves are never touched."""
    start_logging(verbose)
    if not (outputs or index):
        raise InputError(
            "name an output or an index: grounding forget OUT --index DIR --videos GLOB"
        )
    from grounding.io.storage import Location
    from grounding.jobs.forgetting import Forgetting, Selection

    work = Forgetting([*(outputs or ()), *(index or ())], Selection.of(videos or [], older_than))
    addresses = sorted({trace.address for trace in work.chosen})
    files, users_files = work.files(), work.users_files()
    lines = [f"Video:    {address}" for address in addresses]
    if dry_run:
        lines += [f"File:     {file}" for file in sorted(files)]
    else:
        work.run()
    lines.append(
        f"{'Would forget' if dry_run else 'Forgot'} {len(addresses):,} videos: their rows and "
        f"records, and {len(files):,} files ({sum(files.values()) / 1e6:,.1f} MB)."
    )
    if any(file.name.endswith(".html") for file in files):
        lines.append("A report that shows them goes too. `grounding report` makes a new one.")
    if users_files:
        lines += ["These files of yours still refer to them:", *(f"  {f}" for f in users_files)]
    if addresses:
        lines += [f"Give --index {name} to forget them there too." for name in work.other_indexes()]
    if any(not Location.parse(address).is_gone() for address in addresses):
        lines.append("A run will take them in again until you delete, move or --exclude them.")
    print("\n".join(map(plain, lines)))
