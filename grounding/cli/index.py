"""`grounding index`."""

from typing import Annotated

from typer import Context, Option

from grounding.cli import job_options as options
from grounding.cli.run import run_or_describe
from grounding.cli.terminal import LogJson, Verbose, start_logging
from grounding.errors import InputError


def index(
    context: Context,
    sources: options.Sources = None,
    index: Annotated[
        str | None, Option(metavar="FOLDER", help="Running again takes in what is new.")
    ] = None,
    output: Annotated[
        str | None,
        Option("--output", "-o", metavar="OUT", help="For the job's rows. Default: in the index."),
    ] = None,
    job: options.Job = None,
    model: options.Model = None,
    preset: options.PresetOption = None,
    engine: options.Engine = None,
    decoder: options.DecoderOption = None,
    time_zone: options.TimeZone = None,
    time_pattern: options.TimePattern = None,
    videos: options.Videos = None,
    limit: options.Limit = None,
    exclude: options.Exclude = None,
    prune: options.Prune = False,
    dry_run: options.DryRun = False,
    max_failed: options.MaxFailed = None,
    retry_failed: options.RetryFailed = False,
    address: options.Address = None,
    metrics_port: options.MetricsPort = None,
    metrics_host: options.MetricsHost = None,
    verbose: Verbose = False,
    log_json: LogJson = False,
) -> None:
    """Look at videos once, so that `search` and `serve` can ask them anything."""
    start_logging(verbose, log_json)
    if not job and not (sources and index):
        raise InputError(
            "name the videos and the index's folder: grounding index VIDEOS --index DIR"
        )
    from grounding.jobs.spec import make_spec

    spec = make_spec(job, index_only=True, **options.spec_keys(context))
    run_or_describe(spec, dry_run=dry_run)
