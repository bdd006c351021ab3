"""The PyTorch pieces that the towers of OWL-ViT and SigLIP are made of."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional


@dataclass(frozen=True, slots=True)
class TowerShape:
    width: int
    heads: int
    layers: int = 12
    embedding: int = 512
    hidden: int | None = None  # of a layer's MLP. Default: four widths

    @classmethod
    def of(cls, config: Any, embedding: int) -> "TowerShape":
        """From a tower's config in transformers."""
        sizes = config.hidden_size, config.num_attention_heads, config.num_hidden_layers
        return cls(*sizes, embedding, config.intermediate_size)

    def mlp(self) -> nn.ModuleDict:
        width, hidden = self.width, self.hidden or 4 * self.width
        return nn.ModuleDict({"fc1": nn.Linear(width, hidden), "fc2": nn.Linear(hidden, width)})


class EncoderLayer(nn.Module):
    def __init__(
        self, shape: TowerShape, activation: Callable[[Tensor], Tensor], epsilon: float
    ) -> None:
        super().__init__()
        width = shape.width
        self.heads, self.width, self._activation = shape.heads, width, activation
        self.layer_norm1, self.layer_norm2 = (nn.LayerNorm(width, epsilon) for _ in range(2))
        self.self_attn = nn.ModuleDict(
            {f"{name}_proj": nn.Linear(width, width) for name in ("q", "k", "v", "out")}
        )
        self.mlp = shape.mlp()

    def forward(self, tokens: Tensor, mask: Tensor | None) -> Tensor:
        # The matrices may be FP16. Norms, softmax and the residual stream overflow it, so they
        # stay FP32.
        narrow, depth = self.mlp["fc1"].weight.dtype, self.width // self.heads
        normed = self.layer_norm1(tokens).to(narrow)
        query, key, value = (
            self.self_attn[name](normed).reshape(tokens.shape[0], -1, self.heads, depth)
            for name in ("q_proj", "k_proj", "v_proj")
        )
        if (
            mask is None and not torch.onnx.is_in_onnx_export()
        ):  # exported graphs keep plain operators
            mixed = functional.scaled_dot_product_attention(
                query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
            )
        else:
            logits = ((query.transpose(1, 2) * depth**-0.5) @ key.permute(0, 2, 3, 1)).float()
            weights = (logits if mask is None else logits + mask).softmax(-1).to(narrow)
            mixed = weights @ value.transpose(1, 2)
        mixed = mixed.transpose(1, 2).reshape(tokens.shape[0], -1, self.width)
        tokens = tokens + self.self_attn["out_proj"](mixed).float()
        hidden = self.mlp["fc1"](self.layer_norm2(tokens).to(narrow))
        result: Tensor = tokens + self.mlp["fc2"](self._activation(hidden)).float()
        return result


def unit_length(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(-1, keepdim=True).sqrt() + 1e-6)


def cell_shares(low: Tensor, high: Tensor, cells: int) -> Tensor:
    """How much of each interval falls in each of `cells` cells of length 1. It sums to 1."""
    edges = torch.arange(cells, device=low.device).to(low.dtype)
    lengths = torch.minimum(high[..., None], edges + 1) - torch.maximum(low[..., None], edges)
    lengths = lengths.clamp(min=0)
    return lengths / (lengths.sum(-1, keepdim=True) + 1e-6)
