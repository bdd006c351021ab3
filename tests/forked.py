"""Running the command in a fork of a process that has done its imports, which take 2 s."""

import multiprocessing
import os
import sys
import tempfile
from pathlib import Path

_PYTHONPATH = os.environ.get("PYTHONPATH")
_FORKS = multiprocessing.get_context("forkserver")
# Not Ray, which reads its settings when it is imported.
_FORKS.set_forkserver_preload(["grounding.cli.main", "grounding.jobs.launch"])


def can_fork():
    """A test that changes PYTHONPATH means other modules to be imported."""
    return os.environ.get("PYTHONPATH") == _PYTHONPATH


def run_forked(arguments, cwd="."):
    """Returns what it printed, and its exit status."""
    with tempfile.NamedTemporaryFile() as log:
        process = _FORKS.Process(target=_main, args=(arguments, cwd, dict(os.environ), log.name))
        process.start()
        try:
            process.join(400)
        finally:
            process.kill()
        return Path(log.name).read_text(), process.exitcode


def _main(arguments, cwd, environment, log):
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    with open(log, "ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    sys.argv = ["-m", *arguments]
    sys.orig_argv = [sys.executable, "-m", "grounding", *arguments]
    from grounding.cli.main import main

    main()
