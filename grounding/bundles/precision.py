"""FP16 where it pays: the large matrices. Norms, softmax and heads stay in FP32."""

import copy
from typing import TypeVar

from torch import Tensor, nn

from grounding.extractors.layers import EncoderLayer
from grounding.extractors.owlvit.towers import ImageTower
from grounding.extractors.siglip.towers import ViewTower
from grounding.stgrn.network.reasoning import GraphLayer

Module = TypeVar("Module", bound=nn.Module)


class _HalfLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear.half()

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = self.linear(values.half()).float()
        return result


class _HalfPatches(nn.Module):
    """A convolution whose patches do not overlap, as the matrix product that a GPU runs faster."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self._side, self._values = convolution.stride[0], convolution.weight[0].numel()
        self.weight = nn.Parameter(convolution.weight.detach().flatten(1).T.contiguous().half())
        self.bias = convolution.bias

    def forward(self, pixels: Tensor) -> Tensor:
        side, (batch, channels, height, width) = self._side, pixels.shape
        rows, columns = height // side, width // side
        patches = pixels.half().reshape(batch, channels, rows, side, columns, side)
        patches = patches.permute(0, 2, 4, 1, 3, 5).reshape(batch, -1, self._values)
        tokens = (patches @ self.weight).float()
        tokens = tokens if self.bias is None else tokens + self.bias
        return tokens.reshape(batch, rows, columns, self.weight.shape[1]).permute(0, 3, 1, 2)


def in_half(module: Module) -> Module:
    """A copy that takes and gives FP32 as the original does."""
    module = copy.deepcopy(module)
    for layer in list(module.modules()):
        if isinstance(layer, EncoderLayer):
            layer.self_attn.half()
            layer.mlp.half()
        elif isinstance(layer, ImageTower | ViewTower):
            layer.add_module("patch_embedding", _HalfPatches(layer.patch_embedding))
        elif isinstance(layer, GraphLayer):
            for convolution in layer.children():  # a model may lack any of the three
                for name, linear in list(convolution.named_children()):
                    if name in ("value", "values") and isinstance(linear, nn.Linear):
                        convolution.add_module(name, _HalfLinear(linear))
    return module
