"""A job from its spec: check the input, get the model, and run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from importlib.util import find_spec

from grounding.bundles.default import StepDisplay
from grounding.choices import Decoder, EngineName
from grounding.engines.availability import require_engine
from grounding.errors import InputError
from grounding.jobs.correcting import job_corrections
from grounding.jobs.job import Job
from grounding.jobs.planning.plan import Planner
from grounding.jobs.progress import Progress
from grounding.jobs.summary import JobSummary
from grounding.query.models import choose_model
from grounding.query.verifying.settings import require_usable

JobDisplay = Callable[[], AbstractContextManager[Callable[[Progress], None]]]


def launch(planner: Planner, steps: StepDisplay, display: JobDisplay) -> JobSummary:
    spec = planner.spec
    if not spec.address:
        require_engine(spec.engine)
    if spec.decoder is Decoder.DECORD and not find_spec("decord"):
        raise InputError(
            'decord is not installed. Run pip install ".[decord]", or use --decoder pyav.'
        )
    if spec.verifying:
        require_usable(spec.verifying)
    on_cpu = spec.pools.use_gpus is False
    if on_cpu and spec.engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA):
        raise InputError(f"the {spec.engine} engine needs a GPU, and use_gpus is false.")
    model = choose_model(spec.model, EngineName.ONNX_CPU if on_cpu else spec.engine, steps)
    with job_corrections(spec, planner, model) as corrections, display() as show:
        return Job(spec, planner, model, show, corrections).run()
