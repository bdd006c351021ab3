"""Python imports this on starting, in every process of a job that has a `Gate`."""

import os
import sys
import time
from fnmatch import fnmatch


def wait_at_the_gate(event, arguments):
    if event == "open" and fnmatch(str(arguments[0]), os.environ["GATE_PATTERN"]):
        folder = os.environ["GATE_FOLDER"]
        ticket = os.path.join(folder, f"{time.monotonic_ns()}-{os.getpid()}")
        os.mkdir(ticket)
        while os.path.exists(ticket) and not os.path.exists(os.path.join(folder, "open")):
            time.sleep(0.02)


if any(word.endswith("default_worker.py") for word in sys.orig_argv):
    sys.addaudithook(wait_at_the_gate)
