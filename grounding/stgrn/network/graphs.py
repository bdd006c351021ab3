"""STGRN as the two graphs of a bundle."""

from typing import NamedTuple

from torch import Tensor, nn

from grounding.stgrn.network.relations import RelationClassifier


class Labels(NamedTuple):
    labels: Tensor  # [B, N, K, K]
    confidence: Tensor  # of each label; parity checks compare this, which ties do not upset


class RelationLabeller(nn.Module):
    """Runs once a window, whatever the number of sentences."""

    def __init__(self, classifier: RelationClassifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, features: Tensor, boxes_xyxy: Tensor) -> Labels:
        logits = self.classifier(features.flatten(0, 1), boxes_xyxy.flatten(0, 1))
        shape = (*boxes_xyxy.shape[:3], boxes_xyxy.shape[2])
        return Labels(logits.argmax(-1).reshape(shape), logits.softmax(-1).amax(-1).reshape(shape))
