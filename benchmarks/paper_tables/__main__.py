"""Train and score STGRN's ablations and the papers' baselines, and print the tables.

    python -m benchmarks.paper_tables --sets FOLDER [--work FOLDER] [--quick] [-o FOLDER]
    python -m benchmarks.paper_tables --data CONFIG.yaml [--i3d FOLDER] [--quick] [-o FOLDER]

With --sets, narrow networks learn from the default model's joined and tiled scenes. Running again
resumes.
"""

import argparse
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

from benchmarks.paper_tables.data import joined, labelled
from benchmarks.paper_tables.methods import METHODS
from benchmarks.paper_tables.printing import lines
from benchmarks.paper_tables.published import TABLES
from benchmarks.paper_tables.scoring import PARTNERS
from benchmarks.paper_tables.worker import begin, stored, work
from grounding.errors import GroundingError


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--sets", type=Path, help="the sets that the default model is trained on")
    source.add_argument("--data", help="a training config, such as configs/paper.yaml")
    parser.add_argument("--work", type=Path, default=Path("out/default-model"), help="their index")
    parser.add_argument("--i3d", type=Path, help="motion features for the supplement's methods")
    parser.add_argument("--quick", action="store_true", help="only check that every method runs")
    parser.add_argument("--workers", type=int, help="default: one a core, or one with --data")
    parser.add_argument("-o", "--output", type=Path)
    given, cores = parser.parse_args(), min(os.cpu_count() or 1, 8)
    if given.i3d and not given.data:
        parser.error("--i3d needs --data")
    kind = ("labelled" if given.data else "joined") + ("-quick" if given.quick else "")
    folder = given.output or Path("out/paper-tables", kind)
    if given.data:
        data = labelled(given.data, folder, given.i3d, quick=given.quick)
    else:
        data = joined(given.sets, given.work, folder, quick=given.quick)
    workers = given.workers or (1 if given.data else cores)
    first = [name for name in METHODS if name not in PARTNERS]
    spawn, threads = multiprocessing.get_context("spawn"), max(cores // workers, 1)
    with ProcessPoolExecutor(workers, spawn, begin, (data, threads)) as pool:
        for names in (first, [*PARTNERS, "trivial", "trivial-supplement"]):
            list(pool.map(partial(work, folder), names))
    if not given.data:
        print("Joined and tiled clips: these figures cannot be compared with the published ones.\n")
    if given.quick:
        print("A quick run: the networks have hardly been trained.\n")
    results = cache(partial(stored, folder))
    print("\n".join(line for table in TABLES for line in lines(table, results)))


if __name__ == "__main__":
    try:
        main()
    except GroundingError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
