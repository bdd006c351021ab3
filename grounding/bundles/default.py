"""The default bundle: the package's graphs with the hub's weights, made on first use and cached."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from grounding.bundles import packaged
from grounding.bundles.cache import folder_for, get_or_make, intact_bundle, write_manifest
from grounding.bundles.manifest import REFERENCE, TOKENIZER, Bundle
from grounding.bundles.recipe import CPU_FP32, GPU_FP16, Recipe
from grounding.bundles.reference import pack_references
from grounding.choices import EngineName
from grounding.engines.availability import has_gpu_engine
from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.tokenizer import published_tokenizer
from grounding.io.files import sha256_of, write_whole

DEFAULT_RECIPES = (CPU_FP32, GPU_FP16)  # those whose graphs the package holds
# Given the number of steps, it gives a function to call as each begins.
StepDisplay = Callable[[int], AbstractContextManager[Callable[[str], None]]]


@contextmanager
def no_display(*_: object) -> Iterator[Any]:
    yield lambda _: None


def default_recipe(engine: EngineName) -> Recipe:
    wants_gpu = engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA)
    return GPU_FP16 if wants_gpu or (engine is EngineName.AUTO and has_gpu_engine()) else CPU_FP32


def default_folder(recipe: Recipe) -> Path:
    made_from = map(sha256_of, packaged.packaged_files(recipe.precision))
    return folder_for(recipe.precision, recipe.model_dump_json(), *made_from)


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
        packaged.fill_files(folder, recipe.precision)
    references = {graph: packaged.packaged_reference(graph) for graph in packaged.CHECKED_GRAPHS}
    # The bytes of these two depend on their libraries' versions, so the package has no hashes.
    write_whole(folder / REFERENCE, pack_references(references))
    write_whole(folder / TOKENIZER, published_tokenizer().to_str(pretty=True).encode())
    manifest = packaged.packaged_manifest(recipe.precision)
    files = manifest.files | {name: sha256_of(folder / name) for name in (REFERENCE, TOKENIZER)}
    return write_manifest(folder, manifest.model_copy(update={"files": files}))
