"""The loss of one batch, for each of the two things that are trained."""

import torch
from torch import Tensor
from torch.nn import functional

from grounding.engines.base import Arrays
from grounding.model.config import LABELS, NO_RELATION
from grounding.model.graphs import RelationLabeller
from grounding.model.stgrn import STGRN, Prediction
from grounding.training.batches import Batch
from grounding.training.losses import LossWeights, Targets, total_loss

_NO_RELATION_WEIGHT = 0.05  # nearly all pairs have none


def relation_loss(model: STGRN, batch: Arrays) -> Tensor:
    tensors = _tensors(batch, model)
    logits = model.relations(tensors["features"], tensors["boxes_xyxy"]).float()
    weights = torch.ones(LABELS, device=logits.device)
    weights[NO_RELATION] = _NO_RELATION_WEIGHT
    return functional.cross_entropy(logits.flatten(0, 2), tensors["labels"].flatten(), weights)


def grounding_loss(model: STGRN, batch: Batch, weights: LossWeights) -> Tensor:
    windows, sentences = _tensors(batch.windows, model), _tensors(batch.sentences, model)
    with torch.no_grad():
        labeller = RelationLabeller(model.relations)
        windows["labels"] = labeller(windows["features"], windows["boxes_xyxy"]).labels
    rows = torch.from_numpy(batch.scene_of)
    said = model(**{name: values[rows] for name, values in windows.items()}, **sentences)
    prior = None
    if model.config.evidence:
        prior = Prediction(*(sentences[f"prior_{name}"] for name in Prediction._fields))
    said = Prediction(*(values.float() for values in said))
    return total_loss(said, prior, Targets(**_tensors(batch.targets, model)), weights)


def _tensors(arrays: Arrays, model: STGRN) -> dict[str, Tensor]:
    device = next(model.parameters()).device
    return {name: torch.from_numpy(values).to(device) for name, values in arrays.items()}
