"""The supplement's encoders. At the paper's width of 256 they have its sizes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.text import word_at, word_embedding

_CENTRES = 32


class LstmSentences(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.embedding = word_embedding(config)
        self.lstm = nn.LSTM(config.word_width, 2 * config.width, batch_first=True)

    def forward(self, word_ids: Tensor) -> Tensor:
        """[B, 2W]: the state after the last word."""
        return word_at(self.lstm(self.embedding(word_ids))[0], (word_ids > 0).sum(1) - 1)[:, 0]


# Each tube encoder takes segments [B, K, S, F] and gives [B, K, 2W].


class Average(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, 2 * width), nn.ReLU(), nn.Linear(2 * width, 2 * width)
        )

    def forward(self, segments: Tensor) -> Tensor:
        return self.layers(segments.mean(2))


class NetVlad(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.reduce = nn.Linear(features, width // 2)
        self.assign = nn.Linear(width // 2, _CENTRES)
        self.centres = nn.Parameter(0.1 * torch.randn(_CENTRES, width // 2))
        self.output = nn.Linear(_CENTRES * (width // 2), 2 * width)

    def forward(self, segments: Tensor) -> Tensor:
        points = self.reduce(segments)
        shares = self.assign(points).softmax(-1)  # [B, K, S, centres]
        residuals = shares.transpose(2, 3) @ points - shares.sum(2)[..., None] * self.centres
        whole = functional.normalize(residuals, dim=-1).flatten(2)
        return self.output(functional.normalize(whole, dim=-1))


class Lstm(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(features, 2 * width, batch_first=True)

    def forward(self, segments: Tensor) -> Tensor:
        return self.lstm(segments.flatten(0, 1))[0][:, -1].unflatten(0, segments.shape[:2])
