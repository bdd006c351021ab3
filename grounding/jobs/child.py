"""Running a job in a Python process of its own, for the library.

A private Ray needs a process that has not imported Ray, and leaves its settings in that process
(see `cluster`). The caller's program must be free to use Ray in its own way, before and after.

The parent sends the spec as a line of JSON. The child answers with a line for each log record, and
one for how the job ended.
"""

import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import threading
from dataclasses import asdict
from typing import IO, Any

from grounding.bundles.default import no_display
from grounding.errors import GroundingError, InputError
from grounding.jobs.launch import launch
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import JobSpec
from grounding.jobs.summary import JobSummary


def run_in_child(spec: JobSpec) -> JobSummary:
    """Ctrl-C, or the death of this process, stops the job as it would stop `grounding run`."""
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    pipe, ending = subprocess.PIPE, dict[str, Any]()
    with subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment, text=True, start_new_session=True
    ) as child:
        assert child.stdin is not None
        assert child.stdout is not None
        try:
            print(
                json.dumps(spec.model_dump(mode="json", exclude_unset=True)),
                file=child.stdin,
                flush=True,
            )
            for message in map(json.loads, child.stdout):
                if "logger" not in message:
                    ending = message
                    break
                logging.getLogger(message["logger"]).log(message["level"], "%s", message["text"])
        finally:
            if not ending:
                child.stdin.close()
            child.stdout.read()
            child.wait()
    if "summary" in ending:
        return JobSummary(**ending["summary"])
    if "error" in ending:
        raise (InputError if ending["is_input"] else GroundingError)(ending["error"])
    raise GroundingError(
        f"the job's process ended with status {child.returncode}. Run the job again to resume."
    )


class _Forwarder(logging.Handler):
    def __init__(self, pipe: IO[str]) -> None:
        super().__init__()
        self._pipe = pipe

    def emit(self, record: logging.LogRecord) -> None:
        self.send(logger=record.name, level=record.levelno, text=record.getMessage())

    def send(self, **message: Any) -> None:
        with contextlib.suppress(BrokenPipeError):  # the parent is gone; the job still commits
            print(json.dumps(message), file=self._pipe, flush=True)


def _stop_when_input_ends() -> None:
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGINT)


def _main() -> None:
    parent = _Forwarder(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)  # what libraries print must not reach the pipe
    logger = logging.getLogger("grounding")
    logger.handlers, logger.propagate = [parent], False
    logger.setLevel(logging.INFO)
    spec = JobSpec.model_validate(json.loads(sys.stdin.readline()))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_stop_when_input_ends, daemon=True).start()
    try:
        parent.send(summary=asdict(launch(Planner(spec), no_display, no_display)))
    except (GroundingError, OSError) as error:
        parent.send(error=str(error), is_input=isinstance(error, InputError))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    _main()
