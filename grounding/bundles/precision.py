"""FP16 where it pays: the large matrices. Norms, softmax and heads stay in FP32."""

import copy
from typing import TypeVar

from torch import Tensor, nn

from grounding.detectors.layers import EncoderLayer
from grounding.model.reasoning import GraphLayer

Module = TypeVar("Module", bound=nn.Module)


class _HalfLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.linear = linear.half()

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = self.linear(values.half()).float()
        return result


def in_half(module: Module) -> Module:
    """A copy that takes and gives FP32 as the original does."""
    module = copy.deepcopy(module)
    for layer in list(module.modules()):
        if isinstance(layer, EncoderLayer):
            layer.self_attn.half()
            layer.mlp.half()
        elif isinstance(layer, GraphLayer):
            for owner, name in (
                (layer.implicit, "value"),
                (layer.explicit, "values"),
                (layer.temporal, "values"),
            ):
                setattr(owner, name, _HalfLinear(getattr(owner, name)))
    return module
