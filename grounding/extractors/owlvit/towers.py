"""The two towers of OWL-ViT and OWLv2 in plain PyTorch, shaped for export.

The image tower takes any grid of patches up to its own, by cropping the position embeddings from
the top left; interpolating them, as transformers does, costs far more accuracy. The modules are
named as the published weights are.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.extractors.choosing import Candidates
from grounding.extractors.layers import EncoderLayer, TowerShape, unit_length
from grounding.video.values import MAX_SIDE_PATCHES, MIN_SIDE_PATCHES, PATCH_PX

_FRAME_PX = PATCH_PX * MAX_SIDE_PATCHES  # the largest frame, which fills the model's own picture
TEXT_TOKENS = 16
_MEAN = (0.48145466, 0.4578275, 0.40821073)
_STD = (0.26862954, 0.26130258, 0.27577711)


IMAGE_SHAPE = TowerShape(width=768, heads=12)
TEXT_SHAPE = TowerShape(width=512, heads=8)


class ImageTower(nn.Module):
    mean: Tensor
    std: Tensor
    box_bias: Tensor

    def __init__(
        self,
        shape: TowerShape = IMAGE_SHAPE,
        *,
        patch_px: int = PATCH_PX,
        grid: int = MAX_SIDE_PATCHES,
    ) -> None:
        super().__init__()
        width, self._patch_px, self.grid = shape.width, patch_px, grid
        self.fewest_patches = self._patches(MIN_SIDE_PATCHES * PATCH_PX) ** 2
        self.patch_embedding = nn.Conv2d(3, width, patch_px, patch_px, bias=False)
        self.class_embedding = nn.Parameter(torch.zeros(width))
        self.position_embedding = nn.Embedding(grid * grid + 1, width)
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
        self.register_buffer("box_bias", _box_bias(grid), persistent=False)

    def forward(self, pixels: Tensor) -> Candidates:
        """`pixels` is [B, 3, H, W] from 0 to 255, with H and W multiples of 32."""
        canvas_px: Tensor | int = _FRAME_PX
        if (self._patch_px, self.grid) != (PATCH_PX, MAX_SIDE_PATCHES):
            height, width = pixels.shape[2:]
            down, across = self._patches(height), self._patches(width)
            size_px = down * self._patch_px, across * self._patch_px
            pixels = functional.interpolate(pixels, size_px, mode="bilinear")
            unit = pixels.new_ones(1)
            canvas_px = self.grid * torch.cat([unit * width / across, unit * height / down] * 2)
        patches = self.patch_embedding((pixels - self.mean) / self.std)
        batch, rows, columns = patches.shape[0], patches.shape[2], patches.shape[3]
        positions = self.position_embedding.weight
        grid = positions[1:].view(self.grid, self.grid, -1)[:rows, :columns].flatten(0, 1)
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
        boxes = torch.sigmoid(self.box_head["dense2"](hidden) + bias) * canvas_px
        centre, half = boxes[..., :2], boxes[..., 2:] / 2
        return Candidates(
            torch.cat([centre - half, centre + half], -1),
            unit_length(self.class_head["dense0"](features)),
            self.class_head["logit_shift"](features)[..., 0],
            functional.elu(self.class_head["logit_scale"](features))[..., 0] + 1,
        )

    def _patches(self, side_px: int) -> int:
        """Along a frame's side. A coarse grid is used whole, or it would give too few regions."""
        if self.grid < MAX_SIDE_PATCHES:
            return self.grid
        return (side_px * self.grid + _FRAME_PX - 1) // _FRAME_PX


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


def load_towers(image: ImageTower, text: TextTower, published: Mapping[str, Tensor]) -> None:
    for tower, own, other in ((image, "vision", "text"), (text, "text", "vision")):
        renamed = {
            name.removeprefix("owlvit.")
            .removeprefix("owlv2.")
            .removeprefix(f"{own}_model.")
            .removeprefix("embeddings.")
            .removeprefix("encoder."): value
            for name, value in published.items()
            if f"{other}_model" not in name
        }
        tower.load_state_dict({name: renamed[name] for name in tower.state_dict()}, assign=True)
        tower.eval()


def _encoder(shape: TowerShape) -> nn.ModuleList:
    return nn.ModuleList(EncoderLayer(shape, _quick_gelu, 1e-5) for _ in range(shape.layers))


def _quick_gelu(values: Tensor) -> Tensor:
    return values * torch.sigmoid(1.702 * values)


def _box_bias(grid: int) -> Tensor:
    """Each patch's box starts at the patch's own place and size. [grid, grid, 4], as logits."""
    steps = torch.arange(1, grid + 1) / grid
    x, y = torch.meshgrid(steps, steps, indexing="xy")
    side = torch.full_like(x, 1 / grid)
    boxes = torch.stack([x, y, side, side], -1)
    return torch.log(boxes + 1e-4) - torch.log1p(1e-4 - boxes)
