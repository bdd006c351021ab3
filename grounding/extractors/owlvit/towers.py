"""OWL-ViT B/32's two towers in plain PyTorch, shaped for export.

The image tower takes any grid of patches up to 24 by 24, by cropping the position embeddings from
the top left; interpolating them instead costs far more accuracy. The modules are named as the
published weights are.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.extractors.layers import EncoderLayer, TowerShape, unit_length
from grounding.video.values import MAX_SIDE_PATCHES, PATCH_PX

GRID = MAX_SIDE_PATCHES
CANVAS_PX = PATCH_PX * GRID
TEXT_TOKENS = 16
_MEAN = (0.48145466, 0.4578275, 0.40821073)
_STD = (0.26862954, 0.26130258, 0.27577711)


IMAGE_SHAPE = TowerShape(width=768, heads=12)
TEXT_SHAPE = TowerShape(width=512, heads=8)


class Candidates(NamedTuple):
    """One candidate region for each of P patches."""

    boxes_xyxy_px: Tensor  # [B, P, 4]
    embeddings: Tensor  # [B, P, D], unit length
    shift: Tensor  # [B, P]
    scale: Tensor  # [B, P]


class ImageTower(nn.Module):
    mean: Tensor
    std: Tensor
    box_bias: Tensor

    def __init__(self, shape: TowerShape = IMAGE_SHAPE) -> None:
        super().__init__()
        width = shape.width
        self.patch_embedding = nn.Conv2d(3, width, PATCH_PX, PATCH_PX, bias=False)
        self.class_embedding = nn.Parameter(torch.zeros(width))
        self.position_embedding = nn.Embedding(GRID * GRID + 1, width)
        self.pre_layernorm, self.post_layernorm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.layers = _encoder(shape)
        self.layer_norm = nn.LayerNorm(width)
        self.box_head = nn.ModuleDict(
            {f"dense{i}": nn.Linear(width, out) for i, out in enumerate((width, width, 4))}
        )
        self.class_head = nn.ModuleDict(
            {
                "dense0": nn.Linear(width, shape.embedding),
                "logit_shift": nn.Linear(width, 1),
                "logit_scale": nn.Linear(width, 1),
            }
        )
        for name, values in (("mean", _MEAN), ("std", _STD)):
            self.register_buffer(name, 255 * torch.tensor(values).view(3, 1, 1), persistent=False)
        self.register_buffer("box_bias", _box_bias(), persistent=False)

    def forward(self, pixels: Tensor) -> Candidates:
        """`pixels` is [B, 3, H, W] from 0 to 255, with H and W multiples of 32."""
        patches = self.patch_embedding((pixels - self.mean) / self.std)
        batch, rows, columns = patches.shape[0], patches.shape[2], patches.shape[3]
        positions = self.position_embedding.weight
        grid = positions[1:].view(GRID, GRID, -1)[:rows, :columns].flatten(0, 1)
        summary = (self.class_embedding + positions[0]).expand(batch, 1, -1)
        tokens = torch.cat([summary, patches.flatten(2).transpose(1, 2) + grid], 1)
        tokens = self.pre_layernorm(tokens)
        for layer in self.layers:
            tokens = layer(tokens, None)
        tokens = self.post_layernorm(tokens)
        features = self.layer_norm(tokens[:, 1:] * tokens[:, :1])

        hidden = functional.gelu(self.box_head["dense0"](features))
        hidden = functional.gelu(self.box_head["dense1"](hidden))
        bias = self.box_bias[:rows, :columns].flatten(0, 1)
        boxes = torch.sigmoid(self.box_head["dense2"](hidden) + bias) * CANVAS_PX
        centre, half = boxes[..., :2], boxes[..., 2:] / 2
        return Candidates(
            torch.cat([centre - half, centre + half], -1),
            unit_length(self.class_head["dense0"](features)),
            self.class_head["logit_shift"](features)[..., 0],
            functional.elu(self.class_head["logit_scale"](features))[..., 0] + 1,
        )


class TextTower(nn.Module):
    mask: Tensor

    def __init__(self, shape: TowerShape = TEXT_SHAPE, *, vocabulary: int = 49408) -> None:
        super().__init__()
        self.token_embedding = nn.Embedding(vocabulary, shape.width)
        self.position_embedding = nn.Embedding(TEXT_TOKENS, shape.width)
        self.layers = _encoder(shape)
        self.final_layer_norm = nn.LayerNorm(shape.width)
        self.text_projection = nn.Linear(shape.width, shape.embedding, bias=False)
        causal = torch.full((TEXT_TOKENS, TEXT_TOKENS), -1e4).triu(1)
        self.register_buffer("mask", causal, persistent=False)

    def forward(self, token_ids: Tensor) -> Tensor:
        """[B, L] with L up to 16 gives [B, D]. Attention is causal, so padding needs no mask."""
        length = token_ids.shape[1]
        tokens = self.token_embedding(token_ids) + self.position_embedding.weight[:length]
        for layer in self.layers:
            tokens = layer(tokens, self.mask[:length, :length])
        end = token_ids.float().argmax(1)  # the end-of-text token has the highest id
        last = tokens.gather(1, end.view(-1, 1, 1).expand(-1, 1, tokens.shape[2]))[:, 0]
        return unit_length(self.text_projection(self.final_layer_norm(last)))


def load_towers(published: Mapping[str, Tensor]) -> tuple[ImageTower, TextTower]:
    image, text = ImageTower(), TextTower()
    for tower, own, other in ((image, "vision", "text"), (text, "text", "vision")):
        renamed = {
            name.removeprefix("owlvit.")
            .removeprefix(f"{own}_model.")
            .removeprefix("embeddings.")
            .removeprefix("encoder."): value
            for name, value in published.items()
            if f"{other}_model" not in name
        }
        tower.load_state_dict({name: renamed[name] for name in tower.state_dict()}, assign=True)
    return image.eval(), text.eval()


def _encoder(shape: TowerShape) -> nn.ModuleList:
    return nn.ModuleList(EncoderLayer(shape, _quick_gelu, 1e-5) for _ in range(shape.layers))


def _quick_gelu(values: Tensor) -> Tensor:
    return values * torch.sigmoid(1.702 * values)


def _box_bias() -> Tensor:
    """Each patch's box starts at the patch's own place and size. [24, 24, 4], as logits."""
    steps = torch.arange(1, GRID + 1) / GRID
    x, y = torch.meshgrid(steps, steps, indexing="xy")
    side = torch.full_like(x, 1 / GRID)
    boxes = torch.stack([x, y, side, side], -1)
    return torch.log(boxes + 1e-4) - torch.log1p(1e-4 - boxes)
