"""The default bundle: the shipped checkpoint, exported on first use and then cached."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock

from grounding.bundles.manifest import Bundle, open_bundle
from grounding.choices import EngineName
from grounding.engines.devices import cuda_problem
from grounding.errors import InputError
from grounding.export.recipe import CPU_FP32, GPU_FP16, Recipe
from grounding.io.files import cache_folder, sha256_of
from grounding.model.default import DEFAULT_CHECKPOINT

# Given the number of steps, it gives a function to call as each begins.
StepDisplay = Callable[[int], AbstractContextManager[Callable[[str], None]]]


_PACKAGE = Path(__file__).parents[1]
# The layers that export cannot import, so that a change in them cannot change a graph.
_ABOVE_EXPORT = {"cli", "evaluation", "pipeline", "planning", "report", "results", "training"}
_ABOVE_EXPORT |= {"_api.py", "_archive.py", "_searcher.py"}


@contextmanager
def no_display(*_: object) -> Iterator[Any]:
    yield lambda _: None


def default_recipe(engine: EngineName) -> Recipe:
    wants_gpu = engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA)
    return GPU_FP16 if wants_gpu or (engine is EngineName.AUTO and not cuda_problem()) else CPU_FP32


def default_folder(recipe: Recipe, checkpoint: Path = DEFAULT_CHECKPOINT) -> Path:
    parts = (_source_hashes(), sha256_of(checkpoint), recipe.model_dump_json())
    key = hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
    return cache_folder() / "bundles" / f"{recipe.precision}-{key}"


def default_if_cached(recipe: Recipe) -> Bundle | None:
    try:
        bundle = open_bundle(default_folder(recipe))
        bundle.verify()
    except InputError:
        return None
    return bundle


def _source_hashes() -> list[str]:
    files = sorted(_PACKAGE.rglob("*.py"))
    return [sha256_of(f) for f in files if f.relative_to(_PACKAGE).parts[0] not in _ABOVE_EXPORT]


def cached_bundle(
    recipe: Recipe, display: StepDisplay, checkpoint: Path = DEFAULT_CHECKPOINT
) -> Bundle:
    """A damaged one is exported again."""
    folder = default_folder(recipe, checkpoint)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(f"{folder}.lock").acquire()
    except OSError as error:
        raise InputError(
            f"cannot write to the cache {folder.parent}: {error.strerror}. Set GROUNDING_CACHE to "
            "a folder that can be written."
        ) from error
    with lock:
        try:
            bundle = open_bundle(folder)
            bundle.verify()
        except InputError:
            from grounding.export.bundling import (  # needs PyTorch
                CheckData,
                export_bundle,
                steps_of,
            )

            shutil.rmtree(folder, ignore_errors=True)
            donor = default_if_cached(recipe)
            with display(steps_of(donor)) as report:
                return export_bundle(checkpoint, recipe, folder, CheckData(), report, donor)
        return bundle
