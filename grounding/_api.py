"""The Python API."""

import os
import tempfile
import warnings
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Literal

import pyarrow as pa

from grounding.bundles.default import no_display
from grounding.bundles.loading import Models, load_models
from grounding.bundles.texts import load_text_encoders
from grounding.choices import EngineName
from grounding.errors import InputError
from grounding.extractors.extraction import extract_in_process
from grounding.index.local import LocalIndexer
from grounding.jobs.child import run_in_child
from grounding.jobs.cluster import is_connected
from grounding.jobs.launch import launch
from grounding.jobs.planning.plan import Planner
from grounding.jobs.spec import make_spec
from grounding.jobs.summary import JobSummary
from grounding.query.ignored import warn_of_ignored
from grounding.query.learning.learner import learn_sentences
from grounding.query.learning.verdicts import read_verdicts
from grounding.query.learning.videos import source_videos
from grounding.query.models import ChosenModel, choose_model
from grounding.query.path import VideoQuery, answer_in_process
from grounding.query.queries import read_queries
from grounding.query.tube_check import TubeCheck
from grounding.results.folder import OutputFolder
from grounding.results.notebook import show_hits_in_notebooks
from grounding.results.schema import QueryTubes, finished_rows
from grounding.stgrn.evidence.encoding import TextEncoders, encode_sentences
from grounding.stgrn.tubes.judged import JudgedHits
from grounding.video.content import content_hash
from grounding.video.finding import find_videos
from grounding.video.reader import VideoReader
from grounding.video.sampling import Sampler

PathLike = str | os.PathLike[str]


def ground(
    video: PathLike,
    sentences: str | Sequence[str],
    *,
    model: PathLike | None = None,
    preset: Literal["fast", "balanced", "accurate"] = "balanced",
    engine: Literal["auto", "onnx-cpu", "onnx-cuda", "tensorrt", "torch"] = "auto",
    top_k: int | Literal["all"] = 1,
    threshold: float = 0.5,
    index: PathLike | None = None,
    corrections: PathLike | None = None,
) -> pa.Table:
    """Ground sentences in one video, in this process and with no Ray.

    Args:
        video: A path, or an `s3://` or `gs://` URI.
        sentences: One sentence, or several.
        model: A bundle's path or URI, or "training-free". By default, the shipped model.
        preset: Trades speed for accuracy.
        engine: The runtime for the models. "auto" takes the fastest that works.
        top_k: How many separate occurrences each sentence gets. "all" gives those that are found.
        threshold: The score, from 0 to 1, that counts as found.
        index: An index's folder. What it has of the video is used, and what it lacks is added.
        corrections: A file of verdicts on this video, or on others that the index has.

    Returns:
        A table with the columns of a job's `tubes`. Each sentence has at least a rank-1 row.

    Raises:
        InputError: An argument is wrong, or the model cannot be loaded.
        VideoError: The file cannot be read. Of a damaged one, the readable part is used, with a
            warning.
    """
    settings = {
        "model": _text(model),
        "preset": preset,
        "engine": engine,
        "top_k": top_k,
        "threshold": threshold,
        "index": _text(index),
        "corrections": _text(corrections),
    }
    spec = make_spec(None, sources=_text(video), output="unused", sentences=sentences, **settings)
    queries = read_queries([query.sentence for query in spec.sentences], None)
    file, *others = find_videos(spec.sources).videos
    if others:
        raise InputError(f"{video} holds {len(others) + 1} videos. Use run_job for more than one.")
    chosen, models, encode = _loaded(spec.model, spec.engine)
    for query in queries:
        warn_of_ignored(query)
    encoded = encode_sentences([query.reading for query in queries], encode)
    texts = [query.sentence for query in queries]
    notes: list[str] = []
    if spec.index or spec.corrections:
        with tempfile.TemporaryDirectory() as scratch:
            stored = chosen.index(spec.index or scratch, spec.preset)
            engines = models.detector, models.viewer
            indexer = LocalIndexer(stored, lambda: engines, spec.segment_s, warn=notes.append)
            judged: dict[str, JudgedHits] = {}
            if spec.corrections:
                videos = source_videos([file], indexer)
                verdicts = read_verdicts(spec.corrections, videos, texts)
                encoded, by_video = learn_sentences(texts, encoded, verdicts, models.grounder)
                judged = by_video.get(videos.find(file.address).content_hash(), {})
            own = [VideoQuery(judged=judged.get(text, JudgedHits())) for text in texts]
            entry = indexer.entry(file)
            tubes = answer_in_process(entry.chunks(), encoded, models.grounder, spec.limits, own)
        facts, digest = entry.facts, indexer.content_hash(file.location)
    else:
        with file.location.open() as data:
            digest = content_hash(data)
        with file.location.open() as data, VideoReader(data) as reader:
            sampler = Sampler(reader, sampling := chosen.sampling(spec.preset))
            chunks = extract_in_process(sampler, sampling, models.detector, models.viewer)
            tubes = answer_in_process(chunks, encoded, models.grounder, spec.limits)
        facts = sampler.facts
    for note in notes:
        warnings.warn(note, stacklevel=2)
    if facts.damage:
        warnings.warn(f"{file.id}: {facts.damage}", stacklevel=2)
    show_hits_in_notebooks()
    answers = [QueryTubes(query.id, query.sentence, tubes[n]) for n, query in enumerate(queries)]
    return finished_rows(file, digest, facts, answers, threshold=threshold, only_found=False).tubes


def run_job(
    sources: PathLike | Sequence[PathLike],
    sentences: str | Sequence[str] = (),
    *,
    output: PathLike,
    **options: Any,
) -> JobSummary:
    """Run or resume a job, as `grounding run` does.

    If this process is connected to Ray, or `address` is given, the job uses that cluster. Otherwise
    it runs in a child process with a private Ray. It logs to the "grounding" logger.

    Args:
        sources: Files, folders, globs, or `s3://` or `gs://` URIs. An empty list stands for
            every video of the `index`.
        sentences: Asked of every video. Leave it out to give a file as `queries`.
        output: The folder or URI for the results. A job that was begun there resumes.
        **options: Any other key of a job spec, such as `index`, `corrections` or `top_k`.

    Returns:
        How many videos ended in each status. Failed videos raise nothing, so check the counts.

    Raises:
        InputError: An argument is wrong or the output is busy. Nothing was started.
        GroundingError: The job failed midway. The same call resumes it.
    """
    several = [sources] if isinstance(sources, str | os.PathLike) else sources
    given = {key: _text(value) for key, value in options.items()}
    spec = make_spec(
        None,
        sources=[_text(s) for s in several],
        sentences=sentences,
        output=_text(output),
        **given,
    )
    if spec.address or is_connected():
        return launch(Planner(spec), no_display, no_display)
    return run_in_child(spec)


def load_results(output: PathLike) -> pa.Table:
    """A job's `tubes`: a row for each answer that has been committed so far.

    Args:
        output: The job's output folder or URI. The job may still be running.

    Raises:
        InputError: It is not a job's output, or is damaged.
    """
    return OutputFolder.of_job(str(output)).tubes()


def load_videos(output: PathLike) -> pa.Table:
    """A job's `videos`: a row for each finished video, with its status.

    Args:
        output: The job's output folder or URI. The job may still be running.

    Raises:
        InputError: It is not a job's output, or is damaged.
    """
    return OutputFolder.of_job(str(output)).videos()


@lru_cache(maxsize=1)
def _loaded(model: str | None, engine: EngineName) -> tuple[ChosenModel, Models, TextEncoders]:
    chosen = choose_model(model, engine, no_display)
    bundle, training_free = chosen.bundle, chosen.training_free
    check = cache(lambda: TubeCheck.on_cpu(bundle, training_free=training_free))
    models = load_models(
        bundle, engine, training_free=training_free, check_tubes=lambda loaded: check()(loaded)
    )
    return chosen, models, load_text_encoders(chosen.bundle)


def _text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value
