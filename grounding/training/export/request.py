"""What `grounding export` does with its arguments."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grounding.bundles.cache import folder_for, get_or_make
from grounding.bundles.default import (
    DEFAULT_RECIPES,
    StepDisplay,
    cached_bundle,
    default_folder,
    default_if_cached,
    default_recipe,
    write_default,
)
from grounding.bundles.loading import load_models
from grounding.bundles.manifest import MANIFEST, Bundle, Manifest
from grounding.bundles.recipe import CPU_FP32, CPU_INT8, Recipe, read_recipe
from grounding.choices import EngineName
from grounding.engines.availability import require_engine
from grounding.errors import InputError
from grounding.extras import require_extra
from grounding.io.files import sha256_of
from grounding.io.storage import Location
from grounding.language.reading import read_sentence
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.training.export.destination import require_bundle_or_nothing, write_bundle
from grounding.video.finding import find_videos


@dataclass(frozen=True, slots=True)
class ExportRequest:
    checkpoint: Path | None
    recipe: str | None
    output: str | None
    videos: Sequence[str]
    sentences: Sequence[str]
    engine: EngineName
    detector: str | None = None
    views: str | None = None


def run_export(request: ExportRequest, display: StepDisplay) -> tuple[Bundle, Location]:
    """The bundle, and where it is kept."""
    require_engine(request.engine)
    recipe = read_recipe(request.recipe) if request.recipe else default_recipe(request.engine)
    if request.output and not request.recipe and request.engine is EngineName.AUTO:
        recipe = CPU_FP32 if recipe == CPU_INT8 else recipe  # a copy may go to a node with a GPU
    models = {"detector": request.detector, "views": request.views}
    recipe = recipe.model_copy(update={role: name for role, name in models.items() if name})
    if recipe != recipe.with_default_models():
        require_extra("models", "exporting other models")
        if request.output is None:  # the cache would not notice a folder that has changed
            raise InputError("a bundle of other models needs a place: give -o BUNDLE.")
    checkpoint = request.checkpoint or DEFAULT_CHECKPOINT
    if not checkpoint.is_file():
        raise InputError(
            f"there is no checkpoint file {checkpoint}. Training leaves best.safetensors in its "
            "folder."
        )
    is_default = recipe in DEFAULT_RECIPES and sha256_of(checkpoint) == sha256_of(
        DEFAULT_CHECKPOINT
    )
    has_material = bool(request.videos or request.sentences)
    if request.output is None and has_material:
        raise InputError(
            "a bundle that is checked on your own material needs a place: give -o BUNDLE."
        )
    if has_material or not is_default:
        require_extra(
            "train", "exporting with a checkpoint, recipe, videos or sentences of your own"
        )
    if request.output is None:
        bundle = (
            cached_bundle(recipe, display)
            if is_default
            else cached_export(checkpoint, recipe, display)
        )
        return _loaded(bundle, request.engine), Location.parse(bundle.folder)

    for sentence in request.sentences:
        read_sentence(sentence)
    place = Location.parse(request.output)
    require_bundle_or_nothing(place)
    videos = [video.location for video in find_videos(request.videos).videos]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(place.path if place.is_local else scratch)
        if is_default and not has_material:
            bundle = write_bundle(folder, lambda new: _write_default(recipe, new, display))
        else:
            bundle = _export(checkpoint, recipe, folder, display, videos, request.sentences)
        _loaded(bundle, request.engine)
        if not place.is_local:
            # The manifest first, so that a broken upload is known as a bundle and can be replaced.
            for name in (MANIFEST, *bundle.manifest.files):
                (place / name).write((folder / name).read_bytes())
    return bundle, place


def cached_export(checkpoint: Path, recipe: Recipe, display: StepDisplay) -> Bundle:
    """The default bundle's name stands for the graphs of this release."""
    made_from = sha256_of(checkpoint), recipe.model_dump_json(), default_folder(CPU_INT8).name
    return get_or_make(
        folder_for(recipe.precision, *made_from),
        lambda folder: _export_afresh(checkpoint, recipe, folder, display),
    )


def _export_afresh(checkpoint: Path, recipe: Recipe, folder: Path, display: StepDisplay) -> Bundle:
    shutil.rmtree(folder, ignore_errors=True)
    return _export(checkpoint, recipe, folder, display, (), ())


def _export(
    checkpoint: Path,
    recipe: Recipe,
    folder: Path,
    display: StepDisplay,
    videos: Sequence[Location],
    sentences: Sequence[str],
) -> Bundle:
    from grounding.training.export.bundling import CheckData, export_bundle, steps_of  # PyTorch

    # A check on the user's own material is a check of every graph.
    usual = recipe.with_default_models()
    is_shared = recipe.detector == usual.detector or recipe.views == usual.views
    has_donor = is_shared and usual in DEFAULT_RECIPES and not (videos or sentences)
    donor = cached_bundle(usual, display) if has_donor else None
    with display(steps_of(recipe, donor)) as report:
        return export_bundle(
            checkpoint, recipe, folder, CheckData(videos, sentences), report, donor
        )


def _write_default(recipe: Recipe, folder: Path, display: StepDisplay) -> Manifest:
    """A copy of the cached one needs none of the hub's files."""
    if cached := default_if_cached(recipe):
        for name in (*cached.manifest.files, MANIFEST):
            shutil.copyfile(cached.folder / name, folder / name)
        return cached.manifest
    return write_default(recipe, folder, display).manifest


def _loaded(bundle: Bundle, engine: EngineName) -> Bundle:
    if engine is not EngineName.AUTO:
        load_models(bundle, engine)
    return bundle
