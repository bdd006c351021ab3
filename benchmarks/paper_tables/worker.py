"""One method trained and scored in a worker process, with its results kept on disk."""

import io
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import torch

from benchmarks.baselines.trivial import guess
from benchmarks.paper_tables.data import Data
from benchmarks.paper_tables.methods import METHODS, trained
from benchmarks.paper_tables.scoring import score
from grounding.geometry import Floats
from grounding.io.files import write_whole

_data: tuple[Data, Data]  # of a worker: the paper's and the supplement's


def begin(data: tuple[Data, Data], threads: int) -> None:
    global _data
    _data = data
    torch.set_num_threads(threads)


def stored(folder: Path, name: str) -> dict[str, Floats]:
    with np.load(folder / f"{name}.npz") as file:
        return dict(file)


def work(folder: Path, name: str) -> None:
    started, method = time.monotonic(), METHODS.get(name)
    if method:  # a finished run is still opened, so that other settings are refused
        data = _data[method.supplement]
        model = trained(method, data, folder / name)
    if (folder / f"{name}.npz").exists():
        return
    if method:
        results = score(name, model, data.test, partial(stored, folder))
    elif name == "trivial":
        scenes = _data[0].test
        asks = [example.encoded.parse.asks is not None for s in scenes for example in s.examples]
        results = {when: guess(scenes, when) for when in ("random", "whole")} | {"asks": asks}
    else:
        results = {"true": guess(_data[1].test, "true")}
    np.savez(content := io.BytesIO(), **results)
    write_whole(folder / f"{name}.npz", content.getvalue())
    print(f"{name}: {time.monotonic() - started:.0f} s", file=sys.stderr, flush=True)
