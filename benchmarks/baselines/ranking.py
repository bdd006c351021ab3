"""Margin losses on similarities."""

import torch
from torch import Tensor

_MARGIN = 0.2
_SHARPNESS = 10


def soft_best(cosines: Tensor, axis: int) -> Tensor:
    """Nearly the maximum. Under the true one, a candidate that starts behind never learns."""
    return (_SHARPNESS * cosines).logsumexp(axis) / _SHARPNESS


def hinge(positive: Tensor, others: Tensor, negative: Tensor) -> Tensor:
    """Each row's `positive` [B] should beat those of its `others` [B, M] that are `negative`."""
    losses = (_MARGIN + others - positive[:, None]).relu() * negative
    return (losses.sum(1) / negative.sum(1).clamp(min=1)).mean()


def both_ways(scores: Tensor, negative: Tensor) -> Tensor:
    """`scores` is [clips, sentences], with the true pairs on its diagonal."""
    true = torch.diagonal(scores)
    return hinge(true, scores, negative) + hinge(true, scores.T, negative)


def among_tubes(scores: Tensor, ious: Tensor) -> Tensor:
    """The tube nearest to the truth should beat those that are less than half as near."""
    best = ious.max(1, keepdim=True)
    return hinge(scores.gather(1, best.indices)[:, 0], scores, ious < best.values / 2)
