"""`grounding results`."""

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.choices import Grouping
from grounding.cli.exporting import ExportContext, Format, choose_format, write_hits
from grounding.cli.terminal import Verbose, start_logging
from grounding.errors import InputError

if TYPE_CHECKING:
    from grounding.results.folder import OutputFolder
    from grounding.results.hits import HitFilter

Sentence = Annotated[
    str | None, Option("--sentence", metavar="TEXT", help="Only sentences that hold this.")
]
Video = Annotated[
    str | None, Option("--video", metavar="TEXT", help="Only videos whose id holds this.")
]
Exact = Annotated[
    bool, Option("--exact", help="--sentence and --video give the whole text, in its own case.")
]
MinScore = Annotated[
    float | None, Option(metavar="X", min=0, max=1, help="Default: those found. 0 gives every row.")
]
Source = Annotated[
    list[str] | None,
    Option("--source", metavar="SOURCE", help="Where the archive is now, if it has moved."),
]
Hits = Annotated[
    str, Argument(metavar="OUT|HITS", help="A job's output, or a file of a search's hits.")
]
NewSince = Annotated[
    str | None, Option(metavar="TIME", help="Only hits first found from then on. UTC by default.")
]
Labels = Annotated[
    str | None,
    Option(metavar="FILE", help="Verdicts. Default: the job's corrections and the page's marks."),
]
_TABLE_ROWS = 50


def results(
    folder: Hits,
    sentence: Sentence = None,
    video: Video = None,
    exact: Exact = False,
    min_score: MinScore = None,
    limit: Annotated[int | None, Option(metavar="N", min=1, help="Only the best N.")] = None,
    form: Annotated[
        Format | None, Option("--format", help="Default: by the suffix of -o, else table.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="PATH", help="A file or a folder.")
    ] = None,
    new_since: NewSince = None,
    by: Annotated[Grouping | None, Option(help="Count the hits that are not marked wrong.")] = None,
    every: Annotated[
        float | None, Option(metavar="SECONDS", min=0, help="For COCO: a frame only this often.")
    ] = None,
    labels: Labels = None,
    source: Source = None,
    verbose: Verbose = False,
) -> None:
    """Print hits, best first, count them, or write them for other tools."""
    start_logging(verbose)
    form = choose_format(form, output)
    if every and form is not Format.COCO:
        raise InputError("--every thins the frames of a COCO export. Add --format coco.")
    if by and form not in (Format.TABLE, Format.CSV, Format.JSONL):
        raise InputError("--by gives counts, which can be a table, csv or jsonl.")
    from grounding.cli.displays import print_hits
    from grounding.query.filters import read_time
    from grounding.results.exports.coco import thinned
    from grounding.results.hits import HitFilter, all_hits, best_hits
    from grounding.results.saved import open_hits
    from grounding.results.verdicts import HitVerdicts

    wanted = HitFilter(sentence, video, min_score, exact, read_time("--new-since", new_since))
    verdicts = HitVerdicts.of_output(job := open_hits(folder), labels)
    if by or form is Format.COCO:
        wanted = replace(wanted, without=verdicts.wrong_in(job))
    if by:
        _write_counts(job, wanted, by, form, output)
    elif form is Format.TABLE:
        best = best_hits(job, wanted, limit or _TABLE_ROWS)
        print_hits(list(verdicts.added_to(best.hits)))
        print(
            f"\n{len(best.hits):,} shown of {best.matching:,} that match; the output has "
            f"{best.all_rows:,} rows."
        )
    else:
        hits = verdicts.added_to(all_hits(job, wanted, limit))
        context = ExportContext(job.spec(), verdicts, job, source or ())
        write_hits((thinned(hit, every) for hit in hits) if every else hits, form, output, context)


def _write_counts(
    job: "OutputFolder", wanted: "HitFilter", by: Grouping, form: Format, output: str | None
) -> None:
    from grounding.cli.displays import print_table
    from grounding.io.storage import Location
    from grounding.results.counting import count_by
    from grounding.results.exports.files import write_text
    from grounding.results.exports.tables import csv_line

    headings = by.value, "sentence", "hits"
    rows = [(*key, count) for key, count in sorted(count_by(job, wanted, by).items())]
    place = Location.parse(output) if output else None
    if form is Format.TABLE:
        print_table((by + " (UTC)" * (by is not Grouping.FOLDER), *headings[1:]), rows)
    elif form is Format.CSV:
        write_text(place, ["\ufeff", *map(csv_line, [headings, *rows])])
    else:
        write_text(
            place, (json.dumps(dict(zip(headings, row, strict=True))) + "\n" for row in rows)
        )
