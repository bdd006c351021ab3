"""Opening a bundle's graphs on the engine that was asked for, or on the fastest that works."""

from collections.abc import Callable
from dataclasses import dataclass

from grounding.bundles.manifest import (
    CHECKPOINT,
    TOKEN_TABLE,
    TOKENIZER,
    VIEW_TOKENIZER,
    Bundle,
    GraphName,
)
from grounding.bundles.reference import check_against_reference
from grounding.choices import EngineName
from grounding.detectors.owlvit.detection import PhraseEncoder
from grounding.detectors.siglip.embedding import ViewTextEncoder
from grounding.engines import onnx_runtime
from grounding.engines.availability import engine_problem, torch_device, unusable
from grounding.engines.base import Engine
from grounding.engines.batching import Batched
from grounding.engines.devices import cuda_problem
from grounding.engines.tensorrt.caching import Libraries, open_engine
from grounding.engines.tensorrt.engine import TensorRtEngine
from grounding.errors import GroundingError, InputError
from grounding.evidence.encoding import TextEncoders
from grounding.evidence.training_free import TrainingFree
from grounding.model.grounder import Trained

Grounder = TrainingFree | Trained
_FASTEST_FIRST = (EngineName.TENSORRT, EngineName.ONNX_CUDA, EngineName.TORCH, EngineName.ONNX_CPU)


@dataclass(frozen=True, slots=True)
class Models:
    detector: Engine
    viewer: Engine | None  # None where the bundle has no SigLIP 2
    grounder: Grounder
    engine: EngineName
    reason: str


def load_models(
    bundle: Bundle, name: EngineName, *, training_free: bool = False, threads: int = 0
) -> Models:
    """An engine that is asked for by name never gives way to another."""
    if name is not EngineName.AUTO:
        try:
            return _load(bundle, name, training_free, threads, "asked for by name")
        except GroundingError as error:
            raise unusable(name, error) from error
    if problem := cuda_problem():
        return _load(bundle, EngineName.ONNX_CPU, training_free, threads, problem)
    passed_over: list[str] = []
    for candidate in _FASTEST_FIRST:
        try:
            if candidate is EngineName.TORCH and torch_device() == "cpu":
                raise InputError("PyTorch has no CUDA support")
            return _load(
                bundle, candidate, training_free, threads, "; ".join(passed_over) or "the fastest"
            )
        except GroundingError as error:
            passed_over.append(f"not {candidate}, as {error}")
    raise InputError(f"no engine can be used: {'; '.join(passed_over)}.")


def load_text_encoders(
    bundle: Bundle, open_graph: Callable[[GraphName], Engine] | None = None
) -> TextEncoders:
    """By default on the CPU, since they run once a job."""
    folder = bundle.folder
    open_graph = open_graph or (
        lambda name: onnx_runtime.OnnxCpu(bundle.graph(name), prepack=False)
    )
    phrases = PhraseEncoder(open_graph("text"), folder / TOKENIZER)
    if not bundle.manifest.view_model:
        return TextEncoders(phrases)
    views = ViewTextEncoder(open_graph("sentences"), folder / VIEW_TOKENIZER, folder / TOKEN_TABLE)
    return TextEncoders(phrases, views)


def graph_opener(
    bundle: Bundle, name: EngineName, threads: int = 0
) -> Callable[[GraphName], Engine]:
    if problem := engine_problem(name):
        raise InputError(problem)

    def open_graph(graph: GraphName) -> Engine:
        engine: Engine
        if name is EngineName.TENSORRT:
            engine = open_checked(bundle, graph)
        elif name is EngineName.TORCH:
            engine = _torch_engine(bundle, graph, threads)
        elif name is EngineName.ONNX_CUDA:
            engine = onnx_runtime.OnnxCuda(bundle.graph(graph))
        else:
            engine = onnx_runtime.OnnxCpu(bundle.graph(graph), threads=threads)
        return Batched(engine, bundle.max_batch(graph))

    return open_graph


def open_checked(
    bundle: Bundle, graph: GraphName, libraries: Libraries | None = None
) -> TensorRtEngine:
    """A TensorRT engine that has matched the bundle's reference outputs."""

    def check(plan: Engine) -> None:
        check_against_reference(Batched(plan, bundle.max_batch(graph)), bundle, graph)

    file = bundle.graph(graph)
    digest, shapes = bundle.manifest.files[file.name], bundle.manifest.shapes[graph]
    return open_engine(libraries or Libraries.load(), file, digest, shapes, check)


def _load(
    bundle: Bundle, name: EngineName, training_free: bool, threads: int, reason: str
) -> Models:
    open_graph = graph_opener(bundle, name, threads)
    grounder: Grounder = TrainingFree()
    if not training_free:
        grounder = Trained(bundle.manifest.model, open_graph("relations"), open_graph("stgrn"))
    viewer = open_graph("views") if bundle.manifest.view_model else None
    return Models(open_graph("detector"), viewer, grounder, name, reason)


def _torch_engine(bundle: Bundle, graph: GraphName, threads: int) -> Engine:
    """FP16 on CUDA and FP32 on the CPU. The pretrained weights come from the model hub's cache."""
    import torch

    from grounding.bundles.precision import in_half
    from grounding.detectors.owlvit.pretrained import load_owlvit
    from grounding.detectors.siglip.pretrained import load_siglip
    from grounding.engines.pytorch import Torch
    from grounding.model.checkpoint import load_checkpoint
    from grounding.model.graphs import RelationLabeller

    if bundle.manifest.precision.startswith("int8"):
        raise InputError("it cannot run an INT8 bundle")
    torch.set_num_threads(threads or torch.get_num_threads())
    module: torch.nn.Module
    if graph == "detector":
        module = load_owlvit(regions=bundle.manifest.regions).detector
    elif graph == "views":
        module = load_siglip().views
    else:
        model = load_checkpoint(bundle.folder / CHECKPOINT)
        module = model if graph == "stgrn" else RelationLabeller(model.relations)
    device = torch_device()
    return Torch(in_half(module) if device == "cuda" else module, device=device)
