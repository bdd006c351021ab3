"""Presets trade speed for accuracy: the detector's input size, and how often each model runs."""

from dataclasses import replace

from grounding.choices import Preset
from grounding.errors import InputError
from grounding.video.values import Sampling

SAMPLINGS = {
    Preset.FAST: Sampling(patches=144, stride=4, reuse=True, view_every_s=2.0),
    Preset.BALANCED: Sampling(patches=240, stride=2, reuse=True),
    Preset.ACCURATE: Sampling(patches=432, stride=2, view_every_s=0.8, crops=1, tiles=True),
}


def sampling_of(preset: Preset, max_patches: int, stride: int | None) -> Sampling:
    """`max_patches` is the most that the bundle serves, and `stride` the one its model needs."""
    sampling = SAMPLINGS[preset]
    if sampling.patches > max_patches:
        raise InputError(
            f"the {preset} preset needs {sampling.patches} patches a frame, and the bundle serves "
            f"{max_patches}. Choose a faster preset, or export with a larger max_patches."
        )
    if stride and stride < sampling.stride and preset is Preset.FAST:
        raise InputError(
            f"the fast preset detects one sampled frame in {sampling.stride}, and this model was "
            f"trained on one in {stride}. Choose another preset."
        )
    return replace(sampling, stride=stride or sampling.stride)
