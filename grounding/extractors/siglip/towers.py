"""The two towers of SigLIP and SigLIP 2 in plain PyTorch, shaped for export.

The image tower ends by pooling its patches with attention. Here it pools them once more for each
region, over only the patches in that region's box. So one pass embeds the picture and all of its
regions, where crops would need a pass each. The modules are named as the published weights are.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.extractors.layers import EncoderLayer, TowerShape, cell_shares, unit_length
from grounding.extractors.siglip.identity import TOKENS, VIEW_PX, WIDTH

SHAPE = TowerShape(width=WIDTH, heads=12, embedding=WIDTH)
_EPSILON = 1e-6


class PictureViews(NamedTuple):
    frame_views: Tensor  # [B, D], unit length
    region_views: Tensor  # [B, K, D], unit length


class SentenceViews(NamedTuple):
    sentence_views: Tensor  # [B, D], unit length


class MaskedPooling(nn.Module):
    def __init__(self, shape: TowerShape, patches: int) -> None:
        super().__init__()
        width, self._patches = shape.width, patches
        self.heads, self.width = shape.heads, width
        self.probe = nn.Parameter(torch.zeros(1, 1, width))
        self.attention = nn.MultiheadAttention(width, shape.heads)  # only for its weights
        self.layernorm = nn.LayerNorm(width, _EPSILON)
        self.mlp = shape.mlp()

    def forward(self, patches: Tensor, masks: Tensor) -> Tensor:
        """[B, P, W] and [B, M, P] give [B, M, W]. A mask multiplies each patch's attention."""
        batch, depth = patches.shape[0], self.width // self.heads
        weights, biases = (
            self.attention.in_proj_weight.chunk(3),
            self.attention.in_proj_bias.chunk(3),
        )
        query = functional.linear(self.probe, weights[0], biases[0]).view(1, self.heads, 1, depth)
        key, value = (
            functional.linear(patches, weights[n], biases[n])
            .reshape(batch, self._patches, self.heads, depth)
            .transpose(1, 2)
            for n in (1, 2)
        )
        logits = (query * key).sum(-1)[:, :, None] * depth**-0.5 + (masks + 1e-14).log()[:, None]
        mixed = (logits.softmax(-1) @ value).transpose(1, 2).reshape(batch, -1, self.width)
        pooled: Tensor = self.attention.out_proj(mixed)
        return pooled + self.mlp["fc2"](_gelu(self.mlp["fc1"](self.layernorm(pooled))))


class ViewTower(nn.Module):
    def __init__(
        self, shape: TowerShape = SHAPE, *, side_px: int = VIEW_PX, patch_px: int = 16
    ) -> None:
        super().__init__()
        self._grid, self._side_patches = side_px // patch_px, side_px / patch_px
        self.patch_embedding = nn.Conv2d(3, shape.width, patch_px, patch_px)
        self.position_embedding = nn.Embedding(self._grid**2, shape.width)
        self.layers = _encoder(shape)
        self.post_layernorm = nn.LayerNorm(shape.width, _EPSILON)
        self.head = MaskedPooling(shape, self._grid**2)

    def forward(self, pictures: Tensor, boxes_xyxy: Tensor) -> PictureViews:
        """`pictures` is [B, S, S, 3] of `uint8`, and `boxes_xyxy` [B, K, 4] from 0 to 1."""
        pixels = pictures.float().permute(0, 3, 1, 2) / 127.5 - 1
        tokens = self.patch_embedding(pixels).flatten(2).transpose(1, 2)
        tokens = tokens + self.position_embedding.weight
        for layer in self.layers:
            tokens = layer(tokens, None)
        corners, grid = boxes_xyxy * self._side_patches, self._grid
        across, down = (cell_shares(corners[..., n], corners[..., n + 2], grid) for n in (0, 1))
        masks = (down[..., None] * across[..., None, :]).flatten(2)
        masks = torch.cat([torch.ones_like(masks[:, :1]), masks], 1)
        views = unit_length(self.head(self.post_layernorm(tokens), masks))
        return PictureViews(views[:, 0], views[:, 1:])


class SentenceTower(nn.Module):
    """The token table is not part of it. That is half of the model, and a job reads a few rows."""

    def __init__(self, shape: TowerShape = SHAPE, *, tokens: int = TOKENS) -> None:
        super().__init__()
        self.position_embedding = nn.Embedding(tokens, shape.width)
        self.layers = _encoder(shape)
        self.final_layer_norm = nn.LayerNorm(shape.width, _EPSILON)
        self.head = nn.Linear(shape.width, shape.embedding)

    def forward(self, token_vectors: Tensor) -> SentenceViews:
        """[B, T, W]. It was trained with no mask on the padding, and reads its last token."""
        tokens = token_vectors + self.position_embedding.weight
        for layer in self.layers:
            tokens = layer(tokens, None)
        return SentenceViews(unit_length(self.head(self.final_layer_norm(tokens[:, -1]))))


def load_towers(image: ViewTower, text: SentenceTower, published: Mapping[str, Tensor]) -> None:
    for tower, prefix in ((image, "vision_model."), (text, "text_model.")):
        renamed = {
            name.removeprefix(prefix).removeprefix("embeddings.").removeprefix("encoder."): value
            for name, value in published.items()
            if name.startswith(prefix)
        }
        tower.load_state_dict({name: renamed[name] for name in tower.state_dict()}, assign=True)
        tower.eval()


def _encoder(shape: TowerShape) -> nn.ModuleList:
    return nn.ModuleList(EncoderLayer(shape, _gelu, _EPSILON) for _ in range(shape.layers))


def _gelu(values: Tensor) -> Tensor:
    return functional.gelu(values, approximate="tanh")
