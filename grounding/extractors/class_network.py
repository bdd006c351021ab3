"""The graph of a detector with a fixed list of classes. `classes` describes its embeddings."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.extractors.choosing import Candidates, Detections, choose_regions
from grounding.extractors.classes import ClassEncoder
from grounding.extractors.layers import unit_length

# Probabilities of 0 and 1 become the logits that OWL-ViT gives to an absent thing and a clear one,
# since the score was fitted on those.
ABSENT_LOGIT, CLEAR_LOGIT = -7.0, -0.5
_LOOKS_LENGTH = 4.0  # so that rounding an embedding leaves enough of its many small numbers


class Guesses(NamedTuple):
    """Q for each frame."""

    boxes_xyxy_px: Tensor  # [B, Q, 4]
    probabilities: Tensor  # [B, Q, C]
    looks: Tensor | None = None  # [B, Q, A]: the detector's own features


class ClassNetwork(nn.Module):
    names: Tensor

    def __init__(
        self, guesser: nn.Module, classes: Sequence[str], *, regions: int, looks: int = 0
    ) -> None:
        """`guesser` takes [B, 3, H, W] from 0 to 255, and gives `Guesses` with A = `looks`."""
        super().__init__()
        self.guesser, self._regions = guesser, regions
        used = len(classes) + 2 + looks
        self._spare = used % 2  # a search packs its numbers in pairs
        self.width = used + self._spare
        by_kind = ClassEncoder(classes, self.width).names_by_kind()
        self._kind_sizes = list(map(len, by_kind))
        self.register_buffer(
            "names", torch.cat(list(map(torch.from_numpy, by_kind))).T.contiguous()
        )

    def forward(self, frames: Tensor, sizes_px: Tensor) -> Detections:
        pixels = frames.float().permute(0, 3, 1, 2)
        boxes_px, probabilities, looks = self.guesser(pixels)
        likeliest = probabilities.amax(-1, keepdim=True)
        parts = [probabilities, likeliest, torch.ones_like(likeliest)]  # never a vector of zeros
        parts += [] if looks is None else [_LOOKS_LENGTH * unit_length(looks)]
        vectors = functional.pad(torch.cat(parts, -1), (0, self._spare))
        scale = (CLEAR_LOGIT - ABSENT_LOGIT) * (vectors * vectors).sum(-1).sqrt()
        candidates = Candidates(boxes_px, unit_length(vectors), ABSENT_LOGIT / scale, scale)
        found = choose_regions(
            candidates, pixels, sizes_px, self.names, self._kind_sizes, regions=self._regions
        )
        # Some detectors give their guesses best first, and two engines differ on a near tie.
        return found._replace(
            candidate_boxes=found.candidate_boxes.sort(1).values,
            candidate_scores=found.candidate_scores.sort(1).values,
        )
