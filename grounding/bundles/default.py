"""The default bundle: the package's graphs with the hub's weights, made on first use and cached."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from grounding.bundles import packaged
from grounding.bundles.cache import folder_for, get_or_make, intact_bundle, write_manifest
from grounding.bundles.manifest import REFERENCE, TOKENIZER, Bundle
from grounding.bundles.recipe import CPU_FP32, CPU_INT8, GPU_FP16, Recipe
from grounding.bundles.reference import pack_references
from grounding.choices import EngineName
from grounding.engines.availability import has_gpu_engine
from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.tokenizer import published_tokenizer
from grounding.io.files import sha256_of, write_whole

DEFAULT_RECIPES = (CPU_FP32, GPU_FP16, CPU_INT8)  # those that can be made without PyTorch
# Given the number of steps, it gives a function to call as each begins.
StepDisplay = Callable[[int], AbstractContextManager[Callable[[str], None]]]


@contextmanager
def no_display(*_: object) -> Iterator[Any]:
    yield lambda _: None


def default_recipe(engine: EngineName) -> Recipe:
    wants_gpu = engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA)
    if wants_gpu or (engine is EngineName.AUTO and has_gpu_engine()):
        return GPU_FP16
    return CPU_FP32 if engine is EngineName.TORCH else CPU_INT8


def default_folder(recipe: Recipe) -> Path:
    made_from = map(sha256_of, packaged.packaged_files(recipe.precision))
    settings = recipe.model_dump_json(exclude={"detector", "views"})  # the files stand for those
    return folder_for(recipe.precision, settings, *made_from)


def default_if_cached(recipe: Recipe) -> Bundle | None:
    return intact_bundle(default_folder(recipe)) if recipe in DEFAULT_RECIPES else None


def cached_bundle(recipe: Recipe, display: StepDisplay) -> Bundle:
    """The default bundle for one of `DEFAULT_RECIPES`. A damaged file is made again."""
    return get_or_make(default_folder(recipe), lambda f: write_default(recipe, f, display))


def write_default(recipe: Recipe, folder: Path, display: StepDisplay) -> Bundle:
    if recipe not in DEFAULT_RECIPES:
        raise ValueError(f"the package holds no graphs for the recipe {recipe}")
    with display(2) as report:
        report("Fetching OWL-ViT and SigLIP 2 (a 2.1 GB download the first time)")
        for model in packaged.MODEL_OF_GRAPH.values():
            fetch(model, packaged.PUBLISHED)
        report("Making the default bundle")
        manifest = packaged.packaged_manifest(recipe.precision)
        if recipe == CPU_INT8:
            manifest.files = _write_int8(folder)
        else:
            packaged.fill_files(folder, recipe.precision)
    references = {graph: packaged.packaged_reference(graph) for graph in packaged.CHECKED_GRAPHS}
    # The bytes of these two depend on their libraries' versions, so the package has no hashes.
    write_whole(folder / REFERENCE, pack_references(references))
    write_whole(folder / TOKENIZER, published_tokenizer().to_str(pretty=True).encode())
    files = manifest.files | {name: sha256_of(folder / name) for name in (REFERENCE, TOKENIZER)}
    return write_manifest(folder, manifest.model_copy(update={"files": files}))


def _write_int8(folder: Path) -> dict[str, str]:
    """From the FP32 files, so the package needs only its manifest. Returns the files' hashes."""
    from grounding.bundles.int8 import QUANTISED, quantise_towers  # ONNX is slow to import
    from grounding.bundles.weights import set_weights_apart

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export-", dir=folder.parent) as name:
        packaged.fill_files(scratch := Path(name), CPU_FP32.precision)
        quantise_towers(scratch)
        for graph in QUANTISED:
            set_weights_apart(scratch / f"{graph}.onnx")
        return {f.name: sha256_of(f.replace(folder / f.name)) for f in sorted(scratch.iterdir())}
