"""What `grounding train` is told."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from grounding.choices import Preset
from grounding.io.yaml_files import StrictModel, read_yaml, validate
from grounding.stgrn.config import ModelConfig
from grounding.training.losses import LossWeights

# In fine-tuning: passes over many scenes, steps for each square root of a few, and the learning
# rate for one. Each validation is another chance for noise to pass as a gain, so they are few.
_PASSES, _FEW_STEPS, _LEAST_RATE, _VALIDATIONS = 3, 20, 0.0005, 4


class Schedule(StrictModel):
    seed: NonNegativeInt = 0
    steps: PositiveInt = 1800
    scenes_per_batch: PositiveInt = 4
    sentences_per_scene: PositiveInt = 4
    false_share: Annotated[float, Field(ge=0, lt=1)] = 0.1  # of sentences that are mismatched
    learning_rate: PositiveFloat = 0.003
    anneal: bool = True  # warm up, then fall in a line to zero
    relation_steps: NonNegativeInt = 200
    relation_learning_rate: PositiveFloat = 0.01
    validate_every: PositiveInt = 300
    workers: NonNegativeInt = 1  # processes that prepare batches
    loss: LossWeights = LossWeights(spatial=20.0, overlap=0.5, departure=0.2)

    def suited_to(self, scenes: int) -> Self:
        """For fine-tuning on so many. What the config gives stays as it is."""
        given = self.model_dump(exclude_unset=True)
        passes = _PASSES * scenes / self.scenes_per_batch
        steps = given.get("steps", math.ceil(max(passes, _FEW_STEPS * math.sqrt(scenes), 1)))
        suited = {
            "steps": steps,
            "validate_every": math.ceil(steps / _VALIDATIONS),
            "learning_rate": min(_LEAST_RATE * max(scenes, 1) ** 0.2, self.learning_rate),
        }
        return self.model_copy(update={k: v for k, v in suited.items() if k not in given})


class Simulated(StrictModel):
    clips: list[str] = Field(default_factory=list)  # to measure the detector on; else the samples
    validation_scenes: PositiveInt = 100
    test_scenes: PositiveInt = 250


class Unlabelled(StrictModel):
    train: list[str] = Field(default_factory=list)  # beside the sample clips
    validation: list[str] = Field(min_length=1)
    teacher: Preset = Preset.ACCURATE  # whose regions give the truth
    answers: Literal["geometry", "teacher"] = "geometry"
    joined: PositiveInt = 4  # the most shots in a scene
    pasted: NonNegativeInt = 2  # the most things put into a shot
    validation_scenes: PositiveInt = 120
    max_trust: float = Field(default=1.0, ge=0, le=1)


class VidSTG(StrictModel):
    train: str
    validation: str
    test: str | None = None
    trajectories: str  # the folder of VidOR's per-video files
    videos: str


class OwnLabels(StrictModel):
    train: str
    validation: str | None = None  # default: some of the videos of `train`
    test: str | None = None
    videos: str | None = None  # the folder, for labels that do not give a full path


class VisualGenome(StrictModel):
    relationships: str
    images: str
    limit: PositiveInt | None = None


class RegionSource(StrictModel):
    index: str | None = None  # default: a folder in the output
    preset: Preset = Preset.BALANCED
    bundle: str | None = None
    address: str | None = None
    imported: str | None = None  # a folder of another detector's regions


class TrainingConfig(StrictModel):
    format_version: Literal[1] = 1
    output: str = "out/training"
    start_from: str | None = None  # a checkpoint, or "default"
    glove: str | None = None
    model: ModelConfig = ModelConfig()
    schedule: Schedule = Schedule()
    simulated: Simulated | None = None
    unlabelled: Unlabelled | None = None
    vidstg: VidSTG | None = None
    labels: OwnLabels | None = None
    visual_genome: VisualGenome | None = None
    regions: RegionSource = RegionSource()

    @property
    def index_folder(self) -> str:
        return self.regions.index or f"{self.output}/index"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.model.score_heads:
            raise ValueError("model.score_heads comes from training, and cannot be given")
        sources = list(filter(None, (self.simulated, self.unlabelled, self.vidstg, self.labels)))
        if len(sources) > 1:
            raise ValueError("give only one of simulated, unlabelled, vidstg and labels")
        if not sources:
            self.simulated = Simulated()
        if self.unlabelled and not self.model.evidence:
            raise ValueError("unlabelled videos need model.evidence")
        if self.regions.imported and (self.model.evidence or self.start_from or self.simulated):
            raise ValueError(
                "imported regions cannot be matched with text, so they need labelled videos, "
                "model.evidence: false and no start_from"
            )
        return self


def read_config(path: str | None, *, output: str | None = None) -> TrainingConfig:
    values = read_yaml(path) if path else {}
    return validate(
        TrainingConfig, values | ({"output": output} if output else {}), path or "train"
    )
