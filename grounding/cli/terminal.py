"""What every command shares: logging, and text that is safe to print."""

import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Annotated

import typer

Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", help="Log each step, and show tracebacks.")
]
LogJson = Annotated[bool, typer.Option("--log-json", help="Log as JSON lines.")]


def plain(text: str) -> str:
    """Control characters in a sentence or a file name must not reach the terminal as commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)


class _Handler(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self.as_json = as_json

    def emit(self, record: logging.LogRecord) -> None:
        level = "note" if record.levelno >= logging.WARNING else "info"
        line = f"{level}: {plain(record.getMessage())}"
        if self.as_json:
            time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
            fields = {
                "time": time,
                "level": record.levelname.lower(),
                "message": record.getMessage(),
            }
            line = json.dumps(fields | getattr(record, "fields", {}))
        print(line, file=sys.stderr, flush=True)  # looked up now, as a progress bar replaces it


def start_logging(verbose: bool = False, as_json: bool = False) -> None:
    logger = logging.getLogger("grounding")
    logger.handlers, logger.propagate = [_Handler(as_json)], False
    logger.setLevel(logging.INFO if verbose else logging.WARNING)


def logs_json() -> bool:
    return any(
        getattr(handler, "as_json", False) for handler in logging.getLogger("grounding").handlers
    )
