"""What `grounding train` is told. The defaults are the recipe of the checkpoint that ships."""

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt

from grounding.training.losses import LossWeights


class Schedule(BaseModel):
    model_config = ConfigDict(extra="forbid")

    seed: NonNegativeInt = 0
    steps: PositiveInt = 2400
    scenes_per_batch: PositiveInt = 4
    learning_rate: PositiveFloat = 0.002
    anneal: bool = True  # warm up, then fall in a line to zero
    relation_steps: NonNegativeInt = 300
    relation_learning_rate: PositiveFloat = 0.01
    validate_every: PositiveInt = 400
    workers: NonNegativeInt = 1  # processes that prepare batches
    loss: LossWeights = LossWeights(spatial=20.0, overlap=0.5, departure=0.1)
