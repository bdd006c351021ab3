"""`grounding results`."""

import sys
from enum import StrEnum
from typing import Annotated

from typer import Argument, Option

from grounding.cli.terminal import Verbose, start_logging
from grounding.errors import InputError

Sentence = Annotated[
    str | None, Option("--sentence", metavar="TEXT", help="Only sentences that hold this.")
]
Video = Annotated[
    str | None, Option("--video", metavar="TEXT", help="Only videos whose id holds this.")
]
MinScore = Annotated[
    float | None, Option(metavar="X", min=0, max=1, help="Default: those found. 0 gives every row.")
]
_TABLE_ROWS = 50


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    MOT = "mot"
    COCO = "coco"


def results(
    folder: Annotated[str, Argument(metavar="OUT")],
    sentence: Sentence = None,
    video: Video = None,
    min_score: MinScore = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the best N.")] = None,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the suffix of -o, else table.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="A file; for mot, a folder.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Print a job's hits, best first, or write them for other tools."""
    start_logging(verbose)
    by_suffix = {"jsonl": Format.JSONL, "csv": Format.CSV, "json": Format.COCO}
    form = form or by_suffix.get((output or "").rpartition(".")[2].lower(), Format.TABLE)
    if form is Format.TABLE and output:
        raise InputError(f"say what to write to {output}: --format jsonl, csv, mot or coco.")
    if form is Format.MOT and not output:
        raise InputError("MOT is a file for each video. Name a folder with -o.")
    from grounding.cli.displays import print_hits
    from grounding.io.ownership import require_replaceable, write_own
    from grounding.io.storage import Location
    from grounding.report import formats
    from grounding.results.folder import OutputFolder
    from grounding.results.hits import HitFilter, rows_without_boxes, with_boxes

    source = OutputFolder.of_job(folder)
    everything = rows_without_boxes(source)
    rows = HitFilter(sentence, video, min_score).apply(everything)
    hits = with_boxes(
        source, rows.slice(0, limit or (_TABLE_ROWS if form is Format.TABLE else None))
    )
    if form is Format.TABLE:
        print_hits(hits)
        print(
            f"\n{len(hits):,} shown of {len(rows):,} that match; the output has "
            f"{len(everything):,} rows."
        )
    elif form is Format.MOT:
        files = {Location.parse(output or "") / n: t for n, t in formats.as_mot(hits).items()}
        for file in files:
            require_replaceable(file, formats.EXPORT_SIGNATURE)
        for file, text in files.items():
            file.write(text.encode())
    else:
        if form is Format.COCO:
            text = formats.as_coco(hits, source.videos().to_pylist())
        else:
            text = formats.as_csv(hits) if form is Format.CSV else formats.as_json_lines(hits)
        if output:
            write_own(Location.parse(output), text.encode(), formats.EXPORT_SIGNATURE)
        else:
            sys.stdout.buffer.write(text.encode())
