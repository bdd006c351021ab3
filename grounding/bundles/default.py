"""The default bundle: the shipped checkpoint, exported on first use and then cached."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import filelock

from grounding.bundles.manifest import Bundle, model_hashes, open_bundle
from grounding.bundles.recipe import CPU_FP32, GPU_FP16, Recipe
from grounding.choices import EngineName
from grounding.engines.devices import cuda_problem
from grounding.errors import InputError
from grounding.io.files import cache_folder, sha256_of
from grounding.stgrn.default import DEFAULT_CHECKPOINT

# Given the number of steps, it gives a function to call as each begins.
StepDisplay = Callable[[int], AbstractContextManager[Callable[[str], None]]]


@contextmanager
def no_display(*_: object) -> Iterator[Any]:
    yield lambda _: None


def default_recipe(engine: EngineName) -> Recipe:
    wants_gpu = engine in (EngineName.TENSORRT, EngineName.ONNX_CUDA)
    return GPU_FP16 if wants_gpu or (engine is EngineName.AUTO and not cuda_problem()) else CPU_FP32


def default_folder(recipe: Recipe, checkpoint: Path = DEFAULT_CHECKPOINT) -> Path:
    parts = (model_hashes(recipe.regions), sha256_of(checkpoint), recipe.model_dump_json())
    key = hashlib.sha256(repr(parts).encode()).hexdigest()[:12]
    return cache_folder() / "bundles" / f"{recipe.precision}-{key}"


def default_if_cached(recipe: Recipe) -> Bundle | None:
    try:
        bundle = open_bundle(default_folder(recipe))
        bundle.verify()
    except InputError:
        return None
    return bundle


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
            from grounding.training.export.bundling import (  # needs PyTorch
                CheckData,
                export_bundle,
                steps_of,
            )

            shutil.rmtree(folder, ignore_errors=True)
            donor = default_if_cached(recipe)
            with display(steps_of(donor)) as report:
                return export_bundle(checkpoint, recipe, folder, CheckData(), report, donor)
        return bundle
