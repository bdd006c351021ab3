"""TALL (Gao et al., 2017): rank sliding windows, seen with their context, and move their ends."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.when import When
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.text import MASKED, Sentences
from grounding.training.losses import Targets

_ALIGNED_IOU = 0.5
_REGRESSION = 0.01


class Tall(When):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width = 2 * config.width
        self.clip = nn.Linear(3 * config.width, width)
        self.joint = nn.Linear(2 * width, width)
        self.head = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU(), nn.Linear(width, 3))

    def forward(
        self, frames: Tensor, sentences: Sentences, mask: Tensor, clips: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The scores [B, N * P] and the moved ends [B, N * P, 2] of the windows."""
        start, end = clips.flatten(1, 2)[..., None].unbind(2)
        middles = torch.arange(frames.shape[1], device=frames.device) + 0.5
        length = (end - start).clamp(min=1)

        def mean(shift: int) -> Tensor:
            at = middles - shift * length
            return (((at >= start) & (at < end)) * mask[:, None] / length) @ frames

        seen = self.clip(torch.cat([mean(-1), mean(0), mean(1)], -1))
        said = sentences.query[:, None].expand_as(seen)
        joint = self.joint(torch.cat([seen, said], -1))
        output = self.head(torch.cat([seen * said, seen + said, joint], -1))
        padding = (1 - mask).repeat_interleave(clips.shape[2], 1) * MASKED
        return output[..., 0] + padding, clips.flatten(1, 2) + output[..., 1:]

    def loss(self, frames: Tensor, sentences: Sentences, truth: Targets) -> Tensor:
        scores, ends = self(frames, sentences, truth.frame_mask, truth.clips)
        ious = truth.clip_ious.flatten(1)
        aligned = ious >= ious.amax(1, keepdim=True).clamp(max=_ALIGNED_IOU)
        real = truth.frame_mask.repeat_interleave(truth.clips.shape[2], 1) > 0
        errors = functional.smooth_l1_loss(
            ends, truth.span[:, None].expand_as(ends), reduction="none"
        )
        return (
            functional.softplus(-scores[aligned & real]).mean()
            + functional.softplus(scores[~aligned & real]).mean()
            + _REGRESSION * errors[aligned & real].sum(-1).mean()
        )

    def ends(self, frames: Tensor, sentences: Sentences, mask: Tensor, clips: Tensor) -> Tensor:
        scores, ends = self(frames, sentences, mask, clips)
        return ends.take_along_dim(scores.argmax(1)[:, None, None], 1)[:, 0]
