"""A warm search: its time and memory on a large index, and how much of a job's answer it finds.

    python -m benchmarks.search SOURCE... --index FOLDER --queries FILE [--top-k N|all]

Videos that the index lacks are added to it. The large index is made up: the real videos of five
minutes or more are listed again and again, each copy with noise on its first-stage vectors. The
copies share their regions on disk, so grounding one costs what it really does, but finds them in
the page cache.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import grounding
from grounding.bundles.default import no_display
from grounding.choices import EngineName
from grounding.index.catalogue import catalogue_of
from grounding.query.models import choose_model, stored_index
from grounding.query.queries import read_queries

_TIMED, _BEST = 20, 20  # sentences; hits of each
_NOISE = 4  # levels of 127, at most
_ROWS_A_FILE = 24_000


def multiply(index: str, model: str, folder: Path, hours: float, least_s: float = 300) -> None:
    folder.mkdir()
    for name in ("v1", "v2"):
        (folder / name).symlink_to(Path(index, name).resolve())
    real, made = (catalogue_of(stored_index(model, str(place))) for place in (index, folder))
    real.refresh()
    videos = [video for video in real.videos.values() if video.facts.duration_s >= least_s]
    tracks = pa.concat_tables(real.tracks.read(set()))
    tracks = tracks.filter(pc.field("summary").isin([video.summary for video in videos]))
    copies = round(hours * 3600 / sum(video.facts.duration_s for video in videos))
    rng, listed, held = np.random.default_rng(0), [], []
    for copy in range(copies):
        twins = {
            v.summary: replace(
                v, address=f"/{copy}/{v.id}", id=f"{copy}/{v.id}", content_hash=rng.bytes(32).hex()
            )
            for v in videos
        }
        listed += twins.values()
        names = [twins[name].summary for name in tracks["summary"].to_pylist()]
        columns = {name: _noisy(tracks[name], rng) for name in ("thing", "view")}
        held.append(
            pa.table({n: tracks[n] for n in tracks.column_names} | columns | {"summary": names})
        )
        if sum(map(len, held)) >= _ROWS_A_FILE or copy == copies - 1:
            made.add([], held)
            held = []
    made.add(listed)
    made.tidy()  # as a job does when it ends


def _noisy(column: pa.ChunkedArray, rng: np.random.Generator) -> list[bytes]:
    vectors = np.frombuffer(b"".join(column.to_pylist()), np.int8).reshape(len(column), -1)
    vectors = vectors + rng.integers(-_NOISE, _NOISE + 1, vectors.shape, np.int16)
    return [row.tobytes() for row in np.clip(vectors, -127, 127).astype(np.int8)]


def _time_searches(index: str, model: str, sentences: list[str]) -> dict[str, float]:
    """In a process of its own, whose cache of texts is empty."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "benchmarks.search", "--child"]
        request = json.dumps([index, model, sentences])
        done = subprocess.run(
            command,
            input=request,
            env=os.environ | {"GROUNDING_CACHE": cache},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    return dict(json.loads(done.stdout))


def _child() -> None:
    index, model, sentences = json.load(sys.stdin)
    times_s, started = [], time.perf_counter()
    archive = grounding.Archive(index, model=model)
    for sentence in ["a giraffe beside a postbox", *sentences]:
        archive.search(sentence, limit=_BEST)
        times_s.append(time.perf_counter() - started)
        started = time.perf_counter()
    # `ru_maxrss` would count the parent's memory too.
    peak_gb = int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024e-9
    first_s, *warm_s = times_s
    figures = {"first_s": first_s, "median_s": statistics.median(warm_s), "most_s": max(warm_s)}
    print(json.dumps(figures | {"peak_gb": peak_gb}))


def _recall(archive: grounding.Archive, output: Path, sentences: list[str], top_k: Any) -> str:
    def key(row: dict[str, Any]) -> tuple[Any, ...]:
        boxes = np.round([list(box.values())[:-1] for box in row["boxes"]], 1)
        return row["video_id"], row["start_s"], row["end_s"], boxes.tobytes()

    rows = grounding.load_results(output).sort_by([("score", "descending")]).to_pylist()
    wanted = returned = strangers = 0
    for sentence in sentences:
        found = [row for row in rows if row["found"] and row["sentence"] == sentence]
        hits = {
            key(hit): hit["score"]
            for hit in archive.search(sentence, limit=_BEST, top_k=top_k).to_pylist()
        }
        same = [abs(hits.get(key(row), -1) - row["score"]) < 1e-4 for row in found]
        wanted, returned = wanted + len(same[:_BEST]), returned + sum(same[:_BEST])
        strangers += len(hits) - sum(same)
    return (
        f"{returned:,} of {wanted:,} ({returned / wanted:.1%}); {strangers} hits are not the job's"
    )


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)  # of ignored words
    if sys.argv[1:] == ["--child"]:
        _child()
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--index", required=True)
    parser.add_argument("--queries", required=True)
    parser.add_argument("--model")
    parser.add_argument("--top-k", default="1")
    parser.add_argument("--hours", type=int, default=1000, help="1,000 take 7 GB of disk")
    given = parser.parse_args()
    model = str(choose_model(given.model, EngineName.ONNX_CPU, no_display).bundle.folder)
    sentences = list(dict.fromkeys(query.sentence for query in read_queries([], given.queries)))
    timed = sentences[:: max(len(sentences) // _TIMED, 1)]
    shared = {"index": given.index, "model": model}
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output = scratch / "every-sentence"
        grounding.run_job(given.sources, sentences, output=output, top_k=given.top_k, **shared)
        archive = grounding.Archive(given.index, model=model)
        print("the job's best hits:", _recall(archive, output, sentences, given.top_k), flush=True)
        started = time.perf_counter()
        grounding.run_job(given.sources, timed[0], output=scratch / "one", **shared)
        print(f"an indexed run of one sentence: {time.perf_counter() - started:.1f} s", flush=True)
        for hours in (0, given.hours):
            index = str(scratch / f"{hours}-hours") if hours else given.index
            if hours:
                multiply(given.index, model, Path(index), hours)
            figures = _time_searches(index, model, timed).items()
            title = f"{hours} hours" if hours else "the real index"
            print(f"{title}:", ", ".join(f"{n} {value:.2f}" for n, value in figures), flush=True)


if __name__ == "__main__":
    main()
