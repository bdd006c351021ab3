"""The classifier that labels the explicit subgraph's edges, from subject, object and union."""

import torch
from torch import Tensor, nn

from grounding.stgrn.config import LABELS, ModelConfig
from grounding.stgrn.inputs import REGION_FEATURES


def box_vectors(boxes_xyxy: Tensor) -> Tensor:
    """The paper's b: centre, width and height."""
    low, high = boxes_xyxy[..., :2], boxes_xyxy[..., 2:]
    return torch.cat([(low + high) / 2, high - low], -1)


class RelationClassifier(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        features, width = REGION_FEATURES + config.appearance, config.width
        self.subject = nn.Linear(features + 4, width)
        self.object = nn.Linear(features + 4, width)
        self.union = nn.Linear(features, width, bias=False)
        self.union_box = nn.Linear(12, width)
        self.classify = nn.Linear(3 * width, LABELS)

    def forward(self, features: Tensor, boxes_xyxy: Tensor) -> Tensor:
        """[N, K, F] and [N, K, 4] give logits [N, K, K, labels] for each (subject, object)."""
        first, second = boxes_xyxy[:, :, None], boxes_xyxy[:, None]
        low = torch.minimum(first[..., :2], second[..., :2])
        high = torch.maximum(first[..., 2:], second[..., 2:])
        origin, extent = torch.cat([low, low], -1), torch.cat([high - low] * 2, -1) + 1e-3
        # The union's own box, and where the two lie within it.
        places = [4 * (box - origin) / extent - 2 for box in (first, second)]
        geometry = torch.cat([box_vectors(torch.cat([low, high], -1)), *places], -1)

        # No pixels are left to pool, so a union's feature is the mean of the regions that overlap
        # it.
        weights = union_weights(low, high, boxes_xyxy)
        pooled = (weights.flatten(1, 2) @ self.union(features)).reshape(*geometry.shape[:3], -1)
        own = torch.cat([box_vectors(boxes_xyxy), features], -1)
        # A linear layer over the concatenation, applied piecewise so as not to copy each K times.
        by_subject, by_object, by_union = self.classify.weight.chunk(3, 1)
        logits: Tensor = (
            (self.subject(own).relu() @ by_subject.T)[:, :, None]
            + (self.object(own).relu() @ by_object.T + self.classify.bias)[:, None]
            + (pooled + self.union_box(geometry)).relu() @ by_union.T
        )
        return logits


def union_weights(low: Tensor, high: Tensor, boxes_xyxy: Tensor) -> Tensor:
    """[N, K, K, K]: each region's overlap with each pair's union box, summing to 1 for a pair."""
    across, down = (
        torch.minimum(high[..., axis, None], boxes_xyxy[:, None, None, :, axis + 2])
        - torch.maximum(low[..., axis, None], boxes_xyxy[:, None, None, :, axis])
        for axis in (0, 1)
    )
    overlap = across.clamp(min=0) * down.clamp(min=0)
    return overlap / (overlap.sum(-1, keepdim=True) + 1e-6)
