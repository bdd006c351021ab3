"""Opening a bundle's graphs on the engine that was asked for, or on the fastest that works."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

from grounding.bundles.manifest import (
    CHECKPOINT,
    Bundle,
    GraphName,
)
from grounding.bundles.reference import check_against_reference
from grounding.choices import EngineName
from grounding.engines import onnx_runtime
from grounding.engines.availability import engine_problem, idle_gpu_problem, torch_device, unusable
from grounding.engines.base import Engine
from grounding.engines.batching import Batched, Padded
from grounding.engines.devices import cuda_problem
from grounding.engines.tensorrt.caching import Libraries, open_engine
from grounding.engines.tensorrt.engine import TensorRtEngine
from grounding.errors import GroundingError, InputError, NoGpuEngineError
from grounding.extractors.siglip.embedding import Viewer
from grounding.stgrn.grounder import Grounder, StgrnEngines

_FASTEST_FIRST = (EngineName.TENSORRT, EngineName.ONNX_CUDA, EngineName.TORCH)
_IMAGE_GRAPHS = ("detector", "views")
log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Models:
    detector: Engine
    viewer: Viewer
    grounder: Grounder
    engine: EngineName
    reason: str

    @property
    def is_on_gpu(self) -> bool:
        return _uses_gpu(self.engine)


def load_models(
    bundle: Bundle,
    name: EngineName,
    *,
    training_free: bool = False,
    threads: int = 0,
    needs_gpu: bool = False,
    check_tubes: Callable[[Models], None] = lambda _: None,
) -> Models:
    """An engine that is asked for by name never gives way to another, nor a GPU to the CPU.

    Every engine on a GPU must match the bundle's reference outputs, and then pass `check_tubes`.
    """

    def load(engine: EngineName, reason: str) -> Models:
        if (
            engine is EngineName.TORCH
            and (needs_gpu or name is not engine)
            and not _uses_gpu(engine)
        ):
            raise InputError("PyTorch has no CUDA support")
        open_graph = graph_opener(bundle, engine, threads, checked=True)
        grounder = Grounder()
        if not training_free:
            grounder = Grounder(
                StgrnEngines(bundle.manifest.model, open_graph("relations"), open_graph("stgrn"))
            )
        viewer = Viewer(open_graph("views"), bundle.manifest.view_px)
        models = Models(open_graph("detector"), viewer, grounder, engine, reason)
        if models.is_on_gpu:
            check_tubes(models)
        return models

    if name is not EngineName.AUTO:
        try:
            return load(name, "asked for by name")
        except GroundingError as error:
            raise unusable(name, error) from error
    passed_over = [problem] if (problem := cuda_problem()) else []
    for candidate in () if problem else _FASTEST_FIRST:
        try:
            return load(candidate, "; ".join(passed_over) or "the fastest")
        except GroundingError as error:
            passed_over.append(f"not {candidate}, as {error}")
    if needs_gpu:
        raise NoGpuEngineError(
            f"no engine works on the GPU ({'; '.join(passed_over)}). See `grounding doctor` on "
            "that machine, or set use_gpus: false under pools."
        )
    if idle := idle_gpu_problem():
        log.warning("using the CPU: %s", idle)
    return load(EngineName.ONNX_CPU, "; ".join(passed_over))


def graph_opener(
    bundle: Bundle, name: EngineName, threads: int = 0, *, checked: bool = False
) -> Callable[[GraphName], Engine]:
    """Only a bundle that is still being exported has no reference outputs to be `checked` by."""
    if problem := engine_problem(name):
        raise InputError(problem)

    def open_graph(graph: GraphName, fuse: bool = False) -> Engine:
        engine: Engine
        if name is EngineName.TENSORRT:
            engine = open_checked(bundle, graph)
        elif name is EngineName.TORCH:
            engine = _torch_engine(bundle, graph, threads)
        elif name is EngineName.ONNX_CUDA:
            engine = onnx_runtime.OnnxCuda(bundle.graph(graph), fuse=fuse)
            engine = Padded(engine) if graph in _IMAGE_GRAPHS else engine
        else:
            engine = onnx_runtime.OnnxCpu(bundle.graph(graph), threads=threads)
        engine = Batched(engine, bundle.max_batch(graph))
        if checked and _uses_gpu(name):
            check_against_reference(
                engine, bundle, graph, may_round=name is not EngineName.TENSORRT
            )
        return engine

    def open_fastest(graph: GraphName) -> Engine:
        if checked and name is EngineName.ONNX_CUDA and graph in _IMAGE_GRAPHS:
            try:
                return open_graph(graph, fuse=True)
            except GroundingError as error:
                log.info("attention is not fused, as %s", error)
        return open_graph(graph)

    return open_fastest


def open_checked(
    bundle: Bundle, graph: GraphName, libraries: Libraries | None = None
) -> TensorRtEngine:
    """A TensorRT engine that has matched the bundle's reference outputs."""

    def check(plan: Engine) -> None:
        check_against_reference(Batched(plan, bundle.max_batch(graph)), bundle, graph)

    file = bundle.graph(graph)
    digest, shapes = bundle.manifest.files[file.name], bundle.manifest.shapes[graph]
    return open_engine(libraries or Libraries.load(), file, digest, shapes, check)


def _uses_gpu(name: EngineName) -> bool:
    return torch_device() == "cuda" if name is EngineName.TORCH else name is not EngineName.ONNX_CPU


def _torch_engine(bundle: Bundle, graph: GraphName, threads: int) -> Engine:
    """FP16 on CUDA and FP32 on the CPU. The pretrained weights come from the model hub's cache."""
    import torch

    from grounding.bundles.precision import in_half
    from grounding.engines.pytorch import Torch
    from grounding.extractors.owlvit import pretrained as owlvit
    from grounding.extractors.siglip import pretrained as siglip
    from grounding.stgrn.checkpoint import load_checkpoint
    from grounding.stgrn.network.graphs import RelationLabeller

    if bundle.manifest.precision.startswith("int8"):
        raise InputError("it cannot run an INT8 bundle")
    if not bundle.manifest.has_default_models:
        raise InputError("it runs only the default detector and view model")
    torch.set_num_threads(threads or torch.get_num_threads())
    module: torch.nn.Module
    if graph == "detector":
        module = owlvit.load_default(regions=bundle.manifest.regions).network
    elif graph == "views":
        module = siglip.load_default().views
    else:
        model = load_checkpoint(bundle.folder / CHECKPOINT)
        module = model if graph == "stgrn" else RelationLabeller(model.relations)
    device = torch_device()
    return Torch(in_half(module) if device == "cuda" else module, device=device)
