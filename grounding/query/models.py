"""What a job's `model` stands for: a bundle, and whether its STGRN is used."""

import logging
import shlex
from dataclasses import dataclass, replace
from functools import cache

from grounding.bundles.default import StepDisplay, cached_bundle, default_recipe, no_display
from grounding.bundles.fetching import fetch_bundle, fetch_manifest
from grounding.bundles.loading import graph_opener
from grounding.bundles.manifest import Bundle, Manifest, model_hashes
from grounding.bundles.recipe import CPU_FP32, CPU_INT8, GPU_FP16
from grounding.choices import TRAINING_FREE, EngineName, Preset
from grounding.engines.base import Engine
from grounding.errors import InputError
from grounding.extractors.siglip.embedding import Viewer
from grounding.index.store import RegionIndex
from grounding.io.storage import Location
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.evidence.scorer import scorers_hash
from grounding.stgrn.grounder import Grounder, StgrnEngines
from grounding.video.presets import SAMPLINGS, sampling_of
from grounding.video.values import Sampling

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ChosenModel:
    bundle: Bundle
    location: Location  # where other machines can fetch the bundle
    training_free: bool
    stride: int | None  # the one detection rate that it works at, if it has one
    is_default: bool = False  # the bundle is the package's, which comes in any precision

    @property
    def hash(self) -> str:
        """Of all that decides its answers."""
        return model_hash_of(self.bundle.manifest, training_free=self.training_free)

    @property
    def stgrn(self) -> ModelConfig | None:
        return None if self.training_free else self.bundle.manifest.model

    def for_gpus(self) -> "ChosenModel":
        """A cluster may have GPUs though the machine that chose the model has none."""
        if not self.is_default or self.bundle.manifest.precision != CPU_INT8.precision:
            return self
        bundle = cached_bundle(GPU_FP16, no_display)
        return replace(self, bundle=bundle, location=Location.parse(bundle.folder))

    def grounder_on_cpu(self) -> Grounder:
        if (config := self.stgrn) is None:
            return Grounder()
        open_graph = graph_opener(self.bundle, EngineName.ONNX_CPU, threads=1)
        return Grounder(StgrnEngines(config, open_graph("relations"), open_graph("stgrn")))

    def image_models_on_cpu(self) -> tuple[Engine, Viewer]:
        open_graph = graph_opener(self.bundle, EngineName.ONNX_CPU)
        return open_graph("detector"), Viewer(open_graph("views"), self.bundle.manifest.view_px)

    def sampling(self, preset: Preset) -> Sampling:
        return sampling_of(preset, self.bundle.manifest.max_patches, self.stride)

    def index(self, folder: str, preset: Preset) -> RegionIndex:
        manifest = self.bundle.manifest
        return RegionIndex(
            Location.parse(folder),
            self.sampling(preset),
            manifest.detector_hash,
            manifest.views_hash,
        )


def model_hash_of(manifest: Manifest, *, training_free: bool) -> str:
    """The bundle's hash, then that of the package's scorers, which set the scores' scale."""
    own = manifest.hash
    if training_free:
        own = f"{TRAINING_FREE}:{manifest.detector_hash}:{manifest.views_hash}"
    return f"{own}+{scorers_hash()}"


def without_scorers(model_hash: str) -> str:
    return model_hash.partition("+")[0]


def stored_manifest(name: str | None) -> Manifest | None:
    """Of the bundle with this name, without fetching the rest. None for the default models."""
    return fetch_manifest(_bundle_location(name)) if name and name != TRAINING_FREE else None


def stored_index(name: str | None, folder: str, preset: Preset | None = None) -> RegionIndex:
    """The index as that model would use it. This reads no more than a manifest.

    A search names no preset, since the catalogue has each video's.
    """
    sampling = SAMPLINGS[preset or Preset.BALANCED]
    if (manifest := stored_manifest(name)) is None:
        return RegionIndex(Location.parse(folder), sampling, *model_hashes(CPU_FP32.regions))
    if preset:
        sampling = sampling_of(preset, manifest.max_patches, manifest.model.stride)
    return RegionIndex(
        Location.parse(folder), sampling, manifest.detector_hash, manifest.views_hash
    )


def choose_model(name: str | None, engine: EngineName, display: StepDisplay) -> ChosenModel:
    """`name` is a bundle's path or URI, "training-free", or None for the shipped model."""
    is_default = name in (None, TRAINING_FREE)
    if name is None or is_default:
        bundle = cached_bundle(default_recipe(engine), display)
        location = Location.parse(bundle.folder)
    else:
        location = _bundle_location(name)
        bundle = fetch_bundle(location)
        note_if_uncalibrated(bundle.manifest, name)
        if bundle.manifest.completed_from:  # workers get the completed one, and need no hub
            location = Location.parse(bundle.folder)
    training_free = name == TRAINING_FREE
    stride = None if training_free else bundle.manifest.model.stride
    return ChosenModel(bundle, location, training_free, stride, is_default)


def note_if_uncalibrated(manifest: Manifest, name: str) -> None:
    config = manifest.model
    if config.evidence and not (manifest.has_default_models or config.calibration):
        _note_uncalibrated(name, f"{manifest.detector.name} and {manifest.view_model.name}")


@cache  # so that it is said once
def _note_uncalibrated(name: str, models: str) -> None:
    log.warning(
        "the score was not fitted for %s, so it may be too high or too low. To fit it on your "
        "labels, run: grounding train --calibrate %s --labels LABELS.jsonl",
        models,
        shlex.quote(name),
    )


def _bundle_location(name: str) -> Location:
    if name.endswith(".safetensors"):
        raise InputError(
            f"{name} is a checkpoint. Make it a bundle first: grounding export {name} -o BUNDLE"
        )
    return Location.parse(name)
