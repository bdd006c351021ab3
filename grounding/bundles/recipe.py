"""How a bundle is exported for some hardware, and how closely it must agree with PyTorch."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from grounding.bundles.manifest import Precision
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.siglip.identity import VIEW_MODEL
from grounding.io.yaml_files import StrictModel, read_yaml, validate
from grounding.video.values import MAX_SIDE_PATCHES, MIN_SIDE_PATCHES


class Recipe(StrictModel):
    format_version: Literal[1] = 1
    detector: Annotated[str, Field(min_length=1)] = DETECTOR.name  # a hub id, a folder or a file
    views: Annotated[str, Field(min_length=1)] = VIEW_MODEL.name
    precision: Precision = "fp32"
    regions: Annotated[int, Field(ge=2, le=MIN_SIDE_PATCHES**2)] = 20  # K
    max_batch: Annotated[int, Field(ge=1, le=256)] = 2
    max_patches: Annotated[int, Field(ge=MIN_SIDE_PATCHES**2, le=MAX_SIDE_PATCHES**2)] = 576
    max_error: PositiveFloat = 1e-3
    min_tube_iou: Annotated[float, Field(ge=0, le=1)] = 0.999
    check_frames: PositiveInt = 16
    calibration_frames: PositiveInt = 32

    def with_default_models(self) -> "Recipe":
        return self.model_copy(update={"detector": DETECTOR.name, "views": VIEW_MODEL.name})


CPU_FP32 = Recipe()
CPU_INT8 = Recipe(precision="int8-dynamic", max_error=1.0, min_tube_iou=0.8, check_frames=48)
GPU_FP16 = Recipe(precision="fp16", max_batch=64, max_error=0.2, min_tube_iou=0.95, check_frames=32)


def read_recipe(path: str) -> Recipe:
    return validate(Recipe, read_yaml(path), path)
