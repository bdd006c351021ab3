"""Timing whole commands. Results are kept in a folder, so that a long benchmark can resume."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from grounding.io.files import cache_folder


def python(module: str, *arguments: object) -> list[str]:
    return [sys.executable, "-m", module, *map(str, arguments)]


class Timings:
    def __init__(self, folder: Path, rounds: int) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self._rounds = folder, rounds

    def output(self, name: str) -> Path:
        return self.folder / name

    def medians(self, name: str, measure: Callable[[], list[float]]) -> list[float]:
        """Of each figure that one round gives."""
        file = self.folder / f"{name}.json"
        values: list[list[float]] = json.loads(file.read_text()) if file.exists() else []
        while len(values) < self._rounds:
            values.append(measure())
            file.write_text(json.dumps(values))
        print(f"  {name}, each round: {[[round(x, 2) for x in row] for row in values]}", flush=True)
        return [statistics.median(column) for column in zip(*values, strict=True)]

    def command_s(self, name: str, command: Sequence[str], *, fresh: Sequence[Path] = ()) -> float:
        """The command is given `-o OUTPUT`. That and the `fresh` folders are emptied each round.

        So is the cache of embedded texts, since the peers have none.
        """

        def measure() -> list[float]:
            for folder in (self.output(name), cache_folder() / "texts", *fresh):
                shutil.rmtree(folder, ignore_errors=True)
            started = time.perf_counter()
            subprocess.run(
                [*command, "-o", str(self.output(name))], check=True, stdout=subprocess.DEVNULL
            )
            return [time.perf_counter() - started]

        return self.medians(name, measure)[0]
