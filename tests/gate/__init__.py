"""Stopping a job at a known point, so that no test has to race it."""

import os
import tempfile
from pathlib import Path

import psutil

from tests.commands import wait_until


class Gate:
    """Where Ray has this `environment`, an actor waits before it opens a file that matches."""

    def __init__(self, parent, pattern="*.mp4"):
        self._folder = Path(tempfile.mkdtemp(dir=parent, prefix="gate"))
        path = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(path),
            "GATE_FOLDER": str(self._folder),
            "GATE_PATTERN": str(pattern),
        }

    def wait_for(self, count=1):
        """Return once so many actors are waiting."""
        wait_until(lambda: len(self._tickets()) >= count)

    def let_through(self, count=1):
        for _ in range(count):
            wait_until(self._tickets)[0].rmdir()

    def signal_next(self, number):
        ticket = wait_until(self._tickets)[0]
        psutil.Process(int(ticket.name.partition("-")[2])).send_signal(number)
        ticket.rmdir()

    def open(self):
        (self._folder / "open").touch()

    def _tickets(self):
        return sorted(self._folder.glob("*-*"))
