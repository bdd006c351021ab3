"""A job from its spec: check the input, get the model, and run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec

from grounding.bundles.fetching import fetch_bundle
from grounding.bundles.manifest import Bundle
from grounding.choices import TRAINING_FREE, Decoder, EngineName
from grounding.engines.availability import require_engine
from grounding.errors import InputError
from grounding.export.default import StepDisplay, cached_bundle, default_recipe
from grounding.io.storage import Location
from grounding.pipeline.job import Job, JobSummary
from grounding.pipeline.progress import Progress
from grounding.planning.plan import Planner
from grounding.planning.spec import JobSpec

JobDisplay = Callable[[], AbstractContextManager[Callable[[Progress], None]]]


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
