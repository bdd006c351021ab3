"""torchvision's Faster R-CNN, stopped before its last suppression so that its features are kept."""

from typing import Any

import torch
from torch import Tensor, nn
from torchvision.models.detection.image_list import ImageList

from grounding.extractors.class_network import Guesses

PROPOSALS = 100  # torchvision's 1,000 would take most of a CPU's time


class RcnnGuesser(nn.Module):
    """For one frame at a time, at the preset's size: suppression makes the work ragged."""

    used: Tensor

    def __init__(self, model: Any, used: list[int]) -> None:
        """`used` are the numbers of the classes to keep. 0 is the background."""
        super().__init__()
        self.model = model
        self.register_buffer("used", torch.tensor(used))

    def forward(self, pixels: Tensor) -> Guesses:
        model, heads = self.model, self.model.roi_heads
        picture = model.transform.normalize(pixels[0] / 255)[None]
        pictures = ImageList(picture, [(picture.shape[2], picture.shape[3])])
        maps = model.backbone(picture)
        (kept,), _ = model.rpn(pictures, maps)
        # Suppression may leave fewer, and the rest are then a point in the corner.
        is_real = torch.cat([torch.ones_like(kept[:, :1]), kept.new_zeros(PROPOSALS, 1)])
        proposals = torch.cat([kept, kept.new_zeros(PROPOSALS, 4)])[:PROPOSALS]
        looks = heads.box_head(heads.box_roi_pool(maps, [proposals], pictures.image_sizes))
        logits, offsets = heads.box_predictor(looks)
        probabilities = logits.softmax(-1).index_select(1, self.used) * is_real[:PROPOSALS]
        boxes = heads.box_coder.decode_single(offsets, proposals).reshape(PROPOSALS, -1, 4)
        best = self.used[probabilities.argmax(1)].view(-1, 1, 1).expand(-1, 1, 4)
        return Guesses(boxes.gather(1, best).transpose(0, 1), probabilities[None], looks[None])
