"""`grounding serve`."""

import os
import secrets
import sys
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from grounding.cli.job_options import Corrections, Verifier, VerifierModel, Verify, VerifyLimit
from grounding.cli.results import Source
from grounding.cli.terminal import Verbose, plain, start_logging
from grounding.errors import InputError

if TYPE_CHECKING:
    from grounding.query.learning.files import CorrectionFiles
    from grounding.query.verifying.settings import VerifierSettings
    from grounding.review.sources import IndexSource


def serve(
    folder: Annotated[
        str | None, Argument(metavar="[OUT]", help="A job's output to review.")
    ] = None,
    index: Annotated[str | None, Option(metavar="FOLDER", help="An index to search.")] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0: any free one.")] = 8750,
    host: Annotated[
        str, Option("--host", metavar="HOST", help="0.0.0.0 lets other machines connect.")
    ] = "127.0.0.1",
    labels: Annotated[
        str | None,
        Option(metavar="FILE", help="Where verdicts go. Default: labels.jsonl in the folder."),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="BUNDLE", help="For --index. Default: the shipped.")
    ] = None,
    corrections: Corrections = None,
    verify: Verify = False,
    verifier: Verifier = None,
    verifier_model: VerifierModel = None,
    verify_limit: VerifyLimit = None,
    source: Source = None,
    verbose: Verbose = False,
) -> None:
    """Search an index, or review a job's hits, in a browser."""
    start_logging(verbose)
    from grounding.io.storage import Location
    from grounding.labels.store import LabelStore
    from grounding.query.learning.files import CorrectionFiles
    from grounding.query.verifying.settings import verifier_settings
    from grounding.results.folder import OutputFolder
    from grounding.results.verdicts import LABELS
    from grounding.review.listening import listen, page_address, serve_forever
    from grounding.review.server import review_app
    from grounding.review.sources import OutputSource

    if not (place := folder or index) or (folder and index):
        raise InputError("give either a job's output to review, or --index FOLDER to search.")
    if index and source:
        raise InputError("--source is for a job's output. Run `grounding index` on the new place.")
    if folder and model:
        raise InputError("--model is for --index: a job's output already has its answers.")
    if folder and corrections:
        raise InputError("--corrections is for --index: a job's output already has its answers.")
    settings = verifier_settings(verify, verifier, verifier_model, verify_limit)
    if folder and settings:
        raise InputError("--verify is for --index. For a job's output, run the job with --verify.")
    job = OutputFolder.of_job(folder) if folder else None
    store = LabelStore(Location.parse(labels) if labels else Location.parse(place) / LABELS)
    files = CorrectionFiles(corrections, marks=store.file)
    with listen(host, port) as listener:
        hits = (
            OutputSource(job, source or []) if job else _warm_index(place, model, files, settings)
        )
        token = os.environ.get("GROUNDING_TOKEN") or secrets.token_urlsafe(24)

        def ready() -> None:
            print(plain(f"Labels:   {store.file}"))
            print(f"Open:     {page_address(listener, token)}", flush=True)

        serve_forever(review_app(hits, store, token), listener, ready)


def _warm_index(
    index: str, model: str | None, files: "CorrectionFiles", verifier: "VerifierSettings | None"
) -> "IndexSource":
    from grounding.cli.displays import step_display
    from grounding.io.storage import Location, printable
    from grounding.query.searcher import Searcher
    from grounding.query.verifying.settings import require_usable
    from grounding.review.sources import IndexSource

    searcher = Searcher(index, model, step_display, files)
    print("Loading the models", file=sys.stderr)
    searcher.warm_up()
    if verifier:
        require_usable(verifier)
    return IndexSource(
        printable(Location.parse(index).name), searcher, learns=True, verifier=verifier
    )
