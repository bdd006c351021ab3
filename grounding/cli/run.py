"""`grounding run`."""

import shlex
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Context, Option

from grounding.choices import Keep
from grounding.cli import job_options as options
from grounding.cli.terminal import LogJson, Verbose, plain, start_logging
from grounding.errors import InputError, Interrupted

if TYPE_CHECKING:
    from grounding.jobs.spec import JobSpec

_FAILURES_SHOWN = 8


def run(
    context: Context,
    sources: options.Sources = None,
    sentences: Annotated[
        list[str] | None, Option("--query", "-q", metavar="SENTENCE", help="May be repeated.")
    ] = None,
    queries: Annotated[
        str | None, Option(metavar="FILE", help="Text, CSV, TSV, JSON, JSON Lines or Parquet.")
    ] = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="OUT", help="Running again resumes it.")
    ] = None,
    job: options.Job = None,
    corrections: options.Corrections = None,
    model: options.Model = None,
    preset: options.PresetOption = None,
    engine: options.Engine = None,
    decoder: options.DecoderOption = None,
    time_zone: options.TimeZone = None,
    time_pattern: options.TimePattern = None,
    top_k: Annotated[
        str | None,
        Option(metavar="N|all", help="Occurrences for each video and query. Default: 1."),
    ] = None,
    threshold: Annotated[
        float | None, Option(metavar="X", help="The score that counts as found. Default: 0.5.")
    ] = None,
    keep: Annotated[Keep | None, Option(help="Which rows to write. Default: all.")] = None,
    index: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Keep and reuse regions. With no source: ask all of it."),
    ] = None,
    videos: options.Videos = None,
    limit: options.Limit = None,
    exclude: options.Exclude = None,
    prune: options.Prune = False,
    update: Annotated[
        bool, Option("--update", help="Take other sentences, verdicts or settings into the output.")
    ] = False,
    webhook: Annotated[
        str | None, Option(metavar="URL", help="Post new hits here. Default: $GROUNDING_WEBHOOK.")
    ] = None,
    verify: options.Verify = False,
    verifier: options.Verifier = None,
    verifier_model: options.VerifierModel = None,
    verify_limit: options.VerifyLimit = None,
    dry_run: options.DryRun = False,
    max_failed: options.MaxFailed = None,
    retry_failed: options.RetryFailed = False,
    strict: Annotated[
        bool, Option("--strict", help="Refuse a sentence that has words which nothing can judge.")
    ] = False,
    address: options.Address = None,
    metrics_port: options.MetricsPort = None,
    metrics_host: options.MetricsHost = None,
    verbose: Verbose = False,
    log_json: LogJson = False,
) -> None:
    """Ground sentences in videos, and write the answers as Parquet."""
    start_logging(verbose, log_json)
    if not job and not ((sources or index) and output):
        raise InputError(
            'name the videos and an output folder: grounding run VIDEOS -q "a red car" -o OUT'
        )
    from grounding.jobs.spec import make_spec

    spec = make_spec(job, **options.spec_keys(context))
    run_or_describe(spec, dry_run=dry_run)


def run_or_describe(spec: "JobSpec", *, dry_run: bool) -> None:
    if dry_run:
        from grounding.jobs.planning.estimate import describe

        print("\n".join(map(plain, describe(spec))))
    else:
        run_and_show(spec)


def run_and_show(spec: "JobSpec") -> None:
    from grounding.cli.displays import job_display, print_hits, print_table, step_display
    from grounding.jobs.planning.plan import Planner

    planner = Planner(spec)
    from grounding.jobs.highlights import Highlights, highlights
    from grounding.jobs.launch import launch  # only now: a typing error is told at once
    from grounding.results.tally import tally_videos

    try:
        summary = launch(planner, step_display, job_display)
    except Interrupted as stop:
        print("Interrupted. Finished work is committed; run the same command to resume.")
        raise typer.Exit(stop.exit_status) from stop
    best = highlights(planner) if planner.queries else Highlights([], 0, [])
    if best.hits:
        print_hits(
            [hit if hit["found"] else hit | {"boxes": []} for hit in best.hits], best.new_since
        )
    if best.sentences_left_out:
        print(f"and {best.sentences_left_out:,} more sentences")
    tally = tally_videos(planner.folder, failures=_FAILURES_SHOWN)
    if summary.partial or summary.failed:
        print()
        print_table(
            ("video", "status", "cause"),
            [(r["video_id"], r["status"], r["error"]) for r in tally.failures],
        )
    job = planner.folder.job() or {}
    reason = job.get("engines", {}).get(summary.engine)
    print(
        f"\nVideos:   {summary.ok:,} ok, {summary.partial:,} partial, {summary.failed:,} failed "
        f"({summary.processed:,} in this run)" + f", {summary.gone:,} gone" * bool(summary.gone)
    )
    if planner.queries:
        print(f"Hits:     {summary.found_hits:,} found, {summary.new_hits:,} new")
    if unread := planner.listing.unread:
        print(plain(f"Unread:   {len(unread):,} folders, such as {next(iter(unread))}"))
    if notes := ", ".join(f"{count:,} {note}" for note, count in tally.by_note.most_common()):
        print(plain(f"Notes:    {notes}"))
    print(plain(f"Engine:   {summary.engine} ({reason})"))
    if decoders := job.get("decoders"):
        print(plain(f"Decoder:  {', '.join(f'{n} ({why})' for n, why in decoders.items())}"))
    if spec.index_only:
        print(plain(f"Parquet:  {summary.output}/videos"))
        model = ["--model", spec.model] if spec.model else []
        search = ["grounding", "search", "--index", spec.index or "", *model, "-q", "a red car"]
        print(plain(f"Search:   {shlex.join(search)}"))
    else:
        print(plain(f"Parquet:  {summary.output}/tubes and {summary.output}/videos"))
    if best.pictures:
        print(plain(f"Pictures: {best.pictures[0].parent}"))
    # An unread folder may hold any share of the videos.
    if (1 if summary.unread_folders else summary.failed_share) > spec.max_failed:
        raise typer.Exit(3)
