"""What `grounding export` does with its arguments."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from grounding.bundles.default import StepDisplay, cached_bundle, default_if_cached, default_recipe
from grounding.bundles.loading import load_models
from grounding.bundles.manifest import MANIFEST, Bundle
from grounding.bundles.recipe import read_recipe
from grounding.choices import EngineName
from grounding.engines.availability import require_engine
from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.language.reading import read_sentence
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.video.finding import find_videos


@dataclass(frozen=True, slots=True)
class ExportRequest:
    checkpoint: Path | None
    recipe: str | None
    output: str | None
    videos: Sequence[str]
    sentences: Sequence[str]
    engine: EngineName


def run_export(request: ExportRequest, display: StepDisplay) -> tuple[Bundle, Location]:
    """The bundle, and where it is kept."""
    require_engine(request.engine)
    recipe = read_recipe(request.recipe) if request.recipe else default_recipe(request.engine)
    checkpoint = request.checkpoint or DEFAULT_CHECKPOINT
    if not checkpoint.is_file():
        raise InputError(
            f"there is no checkpoint file {checkpoint}. Training leaves best.safetensors in its "
            "folder."
        )
    if request.output is None:
        if request.videos or request.sentences:
            raise InputError(
                "a bundle that is checked on your own material needs a place: give -o BUNDLE."
            )
        bundle = _loaded(cached_bundle(recipe, display, checkpoint), request.engine)
        return bundle, Location.parse(bundle.folder)

    from grounding.training.export.bundling import (  # needs PyTorch
        CheckData,
        export_bundle,
        require_bundle_or_nothing,
        steps_of,
    )

    for sentence in request.sentences:
        read_sentence(sentence)
    place = Location.parse(request.output)
    require_bundle_or_nothing(place)
    videos = [video.location for video in find_videos(request.videos).videos]
    # A check on the user's own material is a check of every graph.
    donor = None if videos or request.sentences else default_if_cached(recipe)
    check_data = CheckData(videos, request.sentences)
    with tempfile.TemporaryDirectory() as scratch, display(steps_of(donor)) as report:
        folder = Path(place.path if place.is_local else scratch)
        bundle = _loaded(
            export_bundle(checkpoint, recipe, folder, check_data, report, donor),
            request.engine,
        )
        if not place.is_local:
            # The manifest first, so that a broken upload is known as a bundle and can be replaced.
            for name in (MANIFEST, *bundle.manifest.files):
                (place / name).write((folder / name).read_bytes())
    return bundle, place


def _loaded(bundle: Bundle, engine: EngineName) -> Bundle:
    if engine is not EngineName.AUTO:
        load_models(bundle, engine)
    return bundle
