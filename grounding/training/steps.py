"""What the loop minimises: STGRN's objective, and the loss of its relation classifier."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from grounding.engines.base import Arrays
from grounding.geometry import Floats
from grounding.stgrn.config import LABELS, NO_RELATION, ModelConfig
from grounding.stgrn.network.graphs import RelationLabeller
from grounding.stgrn.network.model import STGRN, Network, Prediction
from grounding.training.batches import Batch, sentence_batch
from grounding.training.examples import Scene
from grounding.training.losses import LossWeights, Targets, total_loss
from grounding.training.validation import as_grounder, measure

_NO_RELATION_WEIGHT = 0.05  # nearly all pairs have none


@dataclass(frozen=True, slots=True)
class Objective:
    """How one kind of network is fed, scored and validated. The last two take that network."""

    collate: Callable[[Sequence[Scene], ModelConfig], Any]
    loss: Callable[[Any, Any, LossWeights], Tensor]
    measure: Callable[[Any, Sequence[Scene]], Floats]  # [sentences, 2]: tIoU and vIoU


def relation_loss(model: STGRN, batch: Arrays) -> Tensor:
    tensors = tensors_for(batch, model)
    logits = model.relations(tensors["features"], tensors["boxes_xyxy"]).float()
    weights = torch.ones(LABELS, device=logits.device)
    weights[NO_RELATION] = _NO_RELATION_WEIGHT
    return functional.cross_entropy(logits.flatten(0, 2), tensors["labels"].flatten(), weights)


def grounding_loss(model: STGRN, batch: Batch, weights: LossWeights) -> Tensor:
    windows, sentences = tensors_for(batch.windows, model), tensors_for(batch.sentences, model)
    with torch.no_grad():
        labeller = RelationLabeller(model.relations)
        windows["labels"] = labeller(windows["features"], windows["boxes_xyxy"]).labels
    rows = torch.from_numpy(batch.scene_of)
    predicted = model(**{name: values[rows] for name, values in windows.items()}, **sentences)
    prior = None
    if model.config.evidence:
        prior = Prediction(*(sentences[f"prior_{name}"] for name in Prediction._fields))
    predicted = Prediction(*(values.float() for values in predicted))
    return total_loss(predicted, prior, Targets(**tensors_for(batch.targets, model)), weights)


def tensors_for(arrays: Arrays, model: Network) -> dict[str, Tensor]:
    device = next(model.parameters()).device
    return {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}


GROUNDING = Objective(
    sentence_batch, grounding_loss, lambda model, scenes: measure(as_grounder(model), scenes)
)
