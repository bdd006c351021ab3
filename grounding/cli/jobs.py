"""`grounding jobs`."""

from datetime import UTC, datetime
from typing import Annotated

import typer
from typer import Argument, Option

from grounding.cli.terminal import plain

Address = Annotated[
    str, Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="Such as http://HOST:8265.")
]
JobId = Annotated[str, Argument(metavar="ID")]
app = typer.Typer(
    help="List, read and stop submitted jobs.", no_args_is_help=True, rich_markup_mode=None
)


@app.command("list")
def list_jobs(address: Address) -> None:
    """The cluster's submitted jobs, newest first."""
    from grounding.cli.displays import print_table
    from grounding.jobs.submission import jobs_api

    with jobs_api(address) as client:
        jobs = sorted(
            (job for job in client.list_jobs() if job.submission_id),
            key=lambda job: -(job.start_time or 0),
        )
    rows = [
        (
            job.submission_id,
            job.status.value.lower(),
            f"{datetime.fromtimestamp((job.start_time or 0) / 1000, UTC):%Y-%m-%d %H:%M}",
            (job.metadata or {}).get("output", ""),
        )
        for job in jobs
    ]
    print_table(("id", "status", "started (UTC)", "output"), rows)


@app.command()
def logs(job_id: JobId, address: Address) -> None:
    """What a job has printed so far."""
    from grounding.jobs.submission import jobs_api

    with jobs_api(address) as client:
        text = client.get_job_logs(job_id)
    print("\n".join(map(plain, text.splitlines())))


@app.command()
def stop(job_id: JobId, address: Address) -> None:
    """Stop a job. It commits what is done, and submitting it again resumes."""
    from grounding.jobs.submission import jobs_api

    with jobs_api(address) as client:
        print("Stopping." if client.stop_job(job_id) else "The job has already ended.")
