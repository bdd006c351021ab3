"""What a job's `model` stands for: a bundle, and whether its STGRN is used."""

from dataclasses import dataclass

from grounding.bundles.fetching import fetch_bundle
from grounding.bundles.manifest import Bundle
from grounding.choices import TRAINING_FREE, EngineName, Preset
from grounding.errors import InputError
from grounding.export.default import StepDisplay, cached_bundle, default_recipe
from grounding.io.storage import Location
from grounding.video.presets import sampling_of
from grounding.video.values import Sampling


@dataclass(frozen=True, slots=True)
class ChosenModel:
    bundle: Bundle
    location: Location  # where other machines can fetch the bundle
    training_free: bool
    stride: int | None  # the one detection rate that it works at, if it has one

    @property
    def hash(self) -> str:
        """Of all that decides its answers."""
        manifest = self.bundle.manifest
        return f"{TRAINING_FREE}:{manifest.detector_hash}" if self.training_free else manifest.hash

    @property
    def follows_tracks(self) -> bool:
        return self.training_free or self.bundle.manifest.model.evidence

    def sampling(self, preset: Preset) -> Sampling:
        return sampling_of(preset, self.bundle.manifest.max_patches, self.stride)


def choose_model(name: str | None, engine: EngineName, display: StepDisplay) -> ChosenModel:
    """`name` is a bundle's path or URI, "training-free", or None for the shipped model."""
    if name is None or name == TRAINING_FREE:
        bundle = cached_bundle(default_recipe(engine), display)
        location = Location.parse(bundle.folder)
    elif name.endswith(".safetensors"):
        raise InputError(
            f"{name} is a checkpoint. Make it a bundle first: grounding export {name} -o BUNDLE"
        )
    else:
        location = Location.parse(name)
        bundle = fetch_bundle(location)
    training_free = name == TRAINING_FREE
    stride = None if training_free else bundle.manifest.model.stride
    return ChosenModel(bundle, location, training_free, stride)
