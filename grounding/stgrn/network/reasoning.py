"""Cross-modal fusion and the spatio-temporal graph convolutions (eq. 3-9).

Nodes are [B, N, K, V]. What describes the graph alone has a leading B, or a 1 that broadcasts.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.stgrn.config import LABELS, SELF_LOOP, ModelConfig
from grounding.stgrn.network.text import MASKED, Sentences


class Fusion(nn.Module):
    """Each region attends to the words, which then gate it (eq. 3-4)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.region = nn.Linear(width, width, bias=False)  # W_1^m
        self.word = nn.Linear(width, width)  # W_2^m, b^m
        self.attend = nn.Linear(width, 1, bias=False)  # w_m
        self.gate = nn.Linear(width, width)  # W^g, b^g

    def forward(self, regions: Tensor, sentences: Sentences) -> Tensor:
        flat = self.region(regions).flatten(1, 2)  # [B, N * K, W]
        logits = self.attend(torch.tanh(flat[:, :, None] + self.word(sentences.words)[:, None]))
        weights = (logits[..., 0] + sentences.padding[:, None]).softmax(-1)
        text = (weights @ sentences.words).reshape(regions.shape)
        return torch.cat([regions * torch.sigmoid(self.gate(text)), text], -1)


class ImplicitConvolution(nn.Module):
    """Self-attention among the regions of a frame (eq. 5)."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.value = nn.Linear(nodes, nodes, bias=False)  # W^imp
        self.key = nn.Linear(nodes + 4, nodes // 2, bias=False)  # U^imp

    def forward(self, nodes: Tensor, boxes: Tensor) -> Tensor:
        keys = self.key(torch.cat([nodes, boxes], -1))
        mixed: Tensor = (keys @ keys.transpose(2, 3)).softmax(-1) @ self.value(nodes)
        return mixed


class ExplicitEdges(NamedTuple):
    """The explicit subgraph, weighted for each sentence by eq. 7."""

    weights: Tensor  # [B, N, K, K]: the coefficient of the edge from i to j; 0 for none
    loop: Tensor  # [B, 1, 1, 1]: the self-loop's coefficient
    by_label: Tensor  # [B, N, K, labels]: the coefficients of a node's edges, summed by label
    joined: Tensor  # [B or 1, N, K, K]: 1 for an edge either way, and for the self-loop

    @classmethod
    def weigh(cls, labels: Tensor, coefficients: Tensor) -> "ExplicitEdges":
        """`labels` is [B or 1, N, K, K] and `coefficients` [B, labels]."""
        places = torch.arange(labels.shape[2], device=labels.device)
        own = places[:, None] == places
        labels = torch.where(own, SELF_LOOP, labels)
        related = labels != SELF_LOOP
        kinds = torch.arange(SELF_LOOP, device=labels.device)
        one_hot = (labels[..., None] == kinds).to(coefficients.dtype)
        counts = one_hot.sum(3) + one_hot.sum(2)
        counts = torch.cat([counts, torch.ones_like(counts[..., :1])], -1)
        table = torch.cat([coefficients[:, :SELF_LOOP], torch.zeros_like(coefficients[:, :1])], 1)
        labels = labels.expand(coefficients.shape[0], -1, -1, -1)
        return cls(
            table.gather(1, labels.flatten(1)).reshape(labels.shape),
            coefficients[:, SELF_LOOP, None, None, None],
            counts * coefficients[:, None, None],
            (related | related.transpose(2, 3) | own).to(coefficients.dtype),
        )


class ExplicitConvolution(nn.Module):
    """A matrix for each direction and a bias for each label (eq. 6)."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.values = nn.Linear(nodes, 3 * nodes, bias=False)  # W^exp: i to j, j to i, i to i
        self.label_bias = nn.Linear(LABELS, nodes, bias=False)  # b^exp

    def forward(self, nodes: Tensor, edges: ExplicitEdges) -> Tensor:
        outgoing, incoming, own = self.values(nodes).chunk(3, -1)
        mixed = edges.weights @ outgoing + edges.weights.transpose(2, 3) @ incoming
        result: Tensor = mixed + edges.loop * own + self.label_bias(edges.by_label)
        return result


class UndirectedConvolution(nn.Module):
    """Kipf and Welling's GCN on the explicit edges, without direction or label (Table 5)."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.value = nn.Linear(nodes, nodes)

    def forward(self, nodes: Tensor, edges: ExplicitEdges) -> Tensor:
        scale = edges.joined.sum(-1, keepdim=True) ** -0.5
        return scale * (edges.joined @ (scale * self.value(nodes)))


class UndirectedAttention(nn.Module):
    """One head of GAT on the explicit edges, without direction or label (Table 5)."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.value = nn.Linear(nodes, nodes, bias=False)
        self.attend = nn.Linear(nodes, 2, bias=False)  # a, in its halves for node and neighbour

    def forward(self, nodes: Tensor, edges: ExplicitEdges) -> Tensor:
        values = self.value(nodes)
        own, other = self.attend(values).chunk(2, -1)
        logits = functional.leaky_relu(own + other.transpose(2, 3), 0.2)
        return (logits + (1 - edges.joined) * MASKED).softmax(-1) @ values


_EXPLICIT = {
    "directed": ExplicitConvolution,
    "gcn": UndirectedConvolution,
    "gat": UndirectedAttention,
}


class TemporalEdges(NamedTuple):
    rows: Tensor  # [B, N, K, 2M + 1]: indices into a table of (item, frame, region, direction)
    absent: Tensor  # like `rows`: 0 for an edge, MASKED for none

    @classmethod
    def locate(cls, edges: Tensor, batch: int, reach: int, dtype: torch.dtype) -> "TemporalEdges":
        frames, count, device = edges.shape[1], edges.shape[2], edges.device
        steps = torch.arange(-reach, reach + 1, device=device)
        direction = (steps >= 0).long() + (steps > 0).long()  # backward, self-loop, forward
        present = (edges >= 0).long()
        frame = torch.arange(frames, device=device)[:, None, None] + steps
        first = torch.arange(batch, device=device)[:, None, None, None] * (frames * count * 3)
        rows = first + ((frame * count + edges) * 3 + direction) * present
        return cls(rows, (1 - present).to(dtype) * MASKED)


class TemporalConvolution(nn.Module):
    """Attention over a region's links in the frames around it, by direction (eq. 8)."""

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self._nodes = nodes
        self.query = nn.Linear(nodes, nodes // 4, bias=False)  # U^tem
        self.keys = nn.Linear(nodes, 3 * (nodes // 4), bias=False)  # V^tem
        self.values = nn.Linear(nodes, 3 * nodes, bias=False)  # W^tem

    def forward(self, nodes: Tensor, edges: TemporalEdges) -> Tensor:
        keys = functional.embedding(edges.rows, self.keys(nodes).reshape(-1, self._nodes // 4))
        values = functional.embedding(edges.rows, self.values(nodes).reshape(-1, self._nodes))
        logits = (keys * self.query(nodes)[..., None, :]).sum(-1) + edges.absent
        return (logits.softmax(-1)[..., None, :] @ values)[..., 0, :]


class GraphLayer(nn.Module):
    """The three convolutions and the input, summed (eq. 9)."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        nodes, used = 2 * config.width, config.subgraphs
        self.implicit = ImplicitConvolution(nodes) if "implicit" in used else None
        self.explicit = _EXPLICIT[config.explicit](nodes) if "explicit" in used else None
        self.temporal = TemporalConvolution(nodes) if "temporal" in used else None

    def forward(
        self, nodes: Tensor, boxes: Tensor, explicit: ExplicitEdges, temporal: TemporalEdges
    ) -> Tensor:
        parts = ((self.implicit, boxes), (self.explicit, explicit), (self.temporal, temporal))
        return torch.relu(sum((part(nodes, edges) for part, edges in parts if part), nodes))
