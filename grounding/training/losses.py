"""The paper's losses (eq. 12, 13, 15 and 16), and two for a model that starts from the evidence."""

from typing import NamedTuple

import torch
from pydantic import BaseModel, ConfigDict, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from grounding.stgrn.network.model import Prediction
from grounding.stgrn.network.text import MASKED


class LossWeights(BaseModel):
    model_config = ConfigDict(extra="forbid")

    alignment: NonNegativeFloat = 1.0  # λ1
    regression: NonNegativeFloat = 0.001  # λ2
    spatial: NonNegativeFloat = 1.0  # λ3
    overlap: NonNegativeFloat = 0.0
    departure: NonNegativeFloat = 0.0


class Targets(NamedTuple):
    clips: Tensor  # [B, N, P, 2]: the candidates' boundaries
    clip_ious: Tensor  # [B, N, P]
    span: Tensor  # [B, 2]; empty for a false sentence
    region_ious: Tensor  # [B, N, K]
    region_frames: Tensor  # [B, N]: 1 where `region_ious` counts
    frame_mask: Tensor  # [B, N]


def alignment_loss(predicted: Prediction, truth: Targets) -> Tensor:
    """Eq. 12, for each item."""
    errors = functional.binary_cross_entropy_with_logits(
        predicted.clip_logits, truth.clip_ious, reduction="none"
    )
    return _frame_mean(errors.mean(-1), truth.frame_mask)


def regression_loss(predicted: Prediction, truth: Targets) -> Tensor:
    """Eq. 13, for each item: the offsets of the clip that scores highest."""
    best = _clip_logits(predicted, truth).argmax(1)
    items = torch.arange(len(best), device=best.device)
    wanted = truth.clips.flatten(1, 2)[items, best] - truth.span
    errors = functional.smooth_l1_loss(
        predicted.offsets.flatten(1, 2)[items, best], wanted, reduction="none"
    )
    return errors.sum(-1) * _is_true(truth)


def spatial_loss(predicted: Prediction, truth: Targets) -> Tensor:
    """Eq. 15, for each item."""
    errors = functional.binary_cross_entropy_with_logits(
        predicted.region_logits, truth.region_ious, reduction="none"
    )
    return _frame_mean(errors.mean(-1), truth.region_frames)


def overlap_loss(predicted: Prediction, truth: Targets) -> Tensor:
    """One less the temporal IoU to be expected from drawing a clip by its score."""
    ends, span = (truth.clips - predicted.offsets).flatten(1, 2), truth.span[:, None]
    shared = torch.minimum(ends[..., 1], span[..., 1]) - torch.maximum(ends[..., 0], span[..., 0])
    hull = torch.maximum(ends[..., 1], span[..., 1]) - torch.minimum(ends[..., 0], span[..., 0])
    ious = shared.clamp(min=0) / hull.clamp(min=0.5)
    odds = (2 * _clip_logits(predicted, truth)).softmax(1)
    return (1 - (odds * ious).sum(1)) * _is_true(truth)


def departure_loss(predicted: Prediction, prior: Prediction, truth: Targets) -> Tensor:
    """How far the answer has moved from the evidence's own, where that can change a tube."""
    odds = _clip_logits(predicted, truth).detach().softmax(1)
    lengths = (truth.clips - prior.offsets).diff(dim=-1).clamp(min=1)
    moved = ((predicted.offsets - prior.offsets).abs() / lengths).mean(-1).flatten(1)
    clips = _divergence(_clip_logits(prior, truth), _clip_logits(predicted, truth))
    padding = (1 - truth.frame_mask[..., None]) * MASKED
    regions = _divergence(*((p.region_logits + padding).flatten(1) for p in (prior, predicted)))
    return (odds * moved).sum(1) + (clips + regions) / 4


def total_loss(
    predicted: Prediction, prior: Prediction | None, truth: Targets, weights: LossWeights
) -> Tensor:
    """Eq. 16, averaged over the batch."""
    losses = (
        weights.alignment * alignment_loss(predicted, truth)
        + weights.regression * regression_loss(predicted, truth)
        + weights.spatial * spatial_loss(predicted, truth)
        + weights.overlap * overlap_loss(predicted, truth)
    )
    if prior is not None:
        losses = losses + weights.departure * departure_loss(predicted, prior, truth)
    return losses.mean()


def _divergence(start: Tensor, now: Tensor) -> Tensor:
    return (start.softmax(-1) * (start.log_softmax(-1) - now.log_softmax(-1))).sum(-1)


def _clip_logits(predicted: Prediction, truth: Targets) -> Tensor:
    return predicted.clip_logits.masked_fill(truth.frame_mask[..., None] == 0, MASKED).flatten(1)


def _frame_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum(1) / mask.sum(1).clamp(min=1)


def _is_true(truth: Targets) -> Tensor:
    return truth.span[:, 1] > truth.span[:, 0]
