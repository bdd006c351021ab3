"""The temporal localizer (eq. 10-11) and the spatial localizer (eq. 14), as logits."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from grounding.stgrn.network.text import BiGRU


class Timing(NamedTuple):
    frames: Tensor  # [B, N, H]: h^t
    clip_logits: Tensor  # [B, N, P]
    offsets: Tensor  # [B, N, P, 2]
    release: Tensor  # [B, N, P]: how much of the evidence's own offsets to give up


class TemporalLocalizer(nn.Module):
    def __init__(self, nodes: int, frame_features: int, width: int, clips: int) -> None:
        super().__init__()
        self.node = nn.Linear(nodes, nodes // 2, bias=False)  # W_1^f
        self.query = nn.Linear(nodes, nodes // 2)  # W_2^f, b^f
        self.attend = nn.Linear(nodes // 2, 1, bias=False)  # w_f
        self.gru = BiGRU(nodes + frame_features, width)
        self.confidence = nn.Linear(width + nodes, clips)  # W^c, b^c
        self.offsets = nn.Linear(width + nodes, 2 * clips)  # W^o, b^o
        self.release = nn.Linear(width + nodes, clips)

    def forward(
        self, nodes: Tensor, query: Tensor, frame_features: Tensor, mask: Tensor, bias: Tensor
    ) -> Timing:
        """`bias` [B, N, K] is added to the attention's logits; the paper has none."""
        logits = self.attend(torch.tanh(self.node(nodes) + self.query(query)[:, None, None]))
        pooled = ((logits[..., 0] + bias).softmax(-1)[:, :, None] @ nodes)[:, :, 0]
        frames = self.gru(torch.cat([pooled, frame_features], -1), mask)
        both = torch.cat([frames, query[:, None].expand(-1, frames.shape[1], -1)], -1)
        offsets = self.offsets(both).reshape(both.shape[0], both.shape[1], -1, 2)
        return Timing(frames, self.confidence(both), offsets, self.release(both))


class SpatialLocalizer(nn.Module):
    def __init__(self, nodes: int, frame_width: int) -> None:
        super().__init__()
        # One linear layer over [m; s^q; h], in three pieces.
        self.node = nn.Linear(nodes, 1)
        self.query = nn.Linear(nodes, 1, bias=False)
        self.frame = nn.Linear(frame_width, 1, bias=False)

    def forward(self, nodes: Tensor, query: Tensor, frames: Tensor) -> Tensor:
        logits: Tensor = self.node(nodes)[..., 0] + self.query(query)[:, None] + self.frame(frames)
        return logits
