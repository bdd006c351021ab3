"""A job from its spec: check the input, get the model, run, and picture the best answers."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from importlib.util import find_spec

from grounding.choices import TRAINING_FREE, Decoder, EngineName
from grounding.engines.bundle import Bundle
from grounding.engines.fetching import fetch_bundle
from grounding.engines.loading import require_engine
from grounding.errors import InputError
from grounding.export.default import StepDisplay, cached_bundle, default_recipe
from grounding.pipeline.job import Job, JobSummary
from grounding.pipeline.planning import Planner
from grounding.pipeline.progress import Progress
from grounding.pipeline.spec import JobSpec
from grounding.results.hits import Row, light_rows, places_by_sentence, with_boxes
from grounding.results.pictures import write_pictures
from grounding.storage import Location

JobDisplay = Callable[[], AbstractContextManager[Callable[[Progress], None]]]
_BEST_HITS = 20


@dataclass(frozen=True, slots=True)
class Highlights:
    hits: list[Row]  # the best of each sentence, found or not, then further ones that are found
    sentences_left_out: int
    pictures: list[Location]


def bundle_for(model: str | None, engine: EngineName, display: StepDisplay) -> Bundle:
    if model is None or model == TRAINING_FREE:
        return cached_bundle(default_recipe(engine), display)
    if model.endswith(".safetensors"):
        raise InputError(
            f"{model} is a checkpoint. Make it a bundle first: grounding export {model} -o BUNDLE"
        )
    return fetch_bundle(Location.parse(model))


def launch(spec: JobSpec, planner: Planner, steps: StepDisplay, display: JobDisplay) -> JobSummary:
    if not spec.address:
        require_engine(spec.engine)
    if spec.decoder is Decoder.DECORD and not find_spec("decord"):
        raise InputError(
            'decord is not installed. Run pip install ".[decord]", or use --decoder pyav.'
        )
    bundle = bundle_for(spec.model, spec.engine, steps)
    with display() as show:
        return Job(spec, planner, bundle, show).run()


def highlights(planner: Planner) -> Highlights:
    rows = light_rows(planner.folder)
    sentences = len(rows["sentence"].unique())
    each = min(max(_BEST_HITS // max(sentences, 1), 1), 5)
    best = rows.filter(places_by_sentence(rows) < each).slice(0, _BEST_HITS)
    by_sentence: dict[str, list[Row]] = {}
    for hit in with_boxes(planner.folder, best):
        if hit["found"] or hit["sentence"] not in by_sentence:
            by_sentence.setdefault(hit["sentence"], []).append(hit)
    hits = [hit for group in by_sentence.values() for hit in group]
    videos = {video.id: video.location for video in planner.videos}
    pictures = write_pictures(planner.folder, [hit for hit in hits if hit["found"]], videos)
    return Highlights(hits, sentences - len(by_sentence), pictures)
