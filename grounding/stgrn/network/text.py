"""The sentence encoder: a BiGRU and entity attention (eq. 1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from grounding.language.vocabulary import RESERVED_IDS
from grounding.stgrn.config import ModelConfig

MASKED = -1e4  # a logit that softmax ignores, and that FP16 can hold


class BiGRU(nn.Module):
    """A bidirectional GRU over right-padded sequences.

    The backward pass must not read the padding first, so each sequence is reversed within its own
    length. Packed sequences would do the same, but do not export well.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.onward = nn.GRU(inputs, width // 2, batch_first=True)
        self.backward = nn.GRU(inputs, width // 2, batch_first=True)

    def forward(self, steps: Tensor, mask: Tensor) -> Tensor:
        """[B, L, inputs] and a [B, L] mask of ones then zeros give [B, L, width]."""
        places = torch.arange(steps.shape[1], device=steps.device)
        order = (mask.long().sum(1, keepdim=True) - 1 - places).clamp(min=0)[..., None]

        def reverse(values: Tensor) -> Tensor:
            return values.gather(1, order.expand(-1, -1, values.shape[2]))

        return torch.cat([self.onward(steps)[0], reverse(self.backward(reverse(steps))[0])], -1)


class Sentences(NamedTuple):
    words: Tensor  # [B, L, W]: s_i
    padding: Tensor  # [B, L]: 0 on words, MASKED after them
    query: Tensor  # [B, 2W]: s^q


def word_embedding(config: ModelConfig) -> nn.Embedding:
    return nn.Embedding(RESERVED_IDS + len(config.vocabulary), config.word_width, padding_idx=0)


def word_at(words: Tensor, places: Tensor) -> Tensor:
    """[B, L, W] and [B] give [B, 1, W]."""
    return words.gather(1, places[:, None, None].expand(-1, 1, words.shape[2]))


class SentenceEncoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        width, self._by_entity = config.width, config.query == "entity"
        self.embedding = word_embedding(config)
        self.gru = BiGRU(config.word_width, width)
        if self._by_entity:
            self.entity = nn.Linear(width, width, bias=False)  # W_1^s
            self.context = nn.Linear(width, width, bias=False)  # W_2^s
        else:
            self.widen = nn.Linear(width, 2 * width)

    def forward(self, word_ids: Tensor, entity_index: Tensor) -> Sentences:
        mask = word_ids > 0
        words = self.gru(self.embedding(word_ids), mask)
        padding = (1 - mask.to(words.dtype)) * MASKED
        if not self._by_entity:
            onward, backward = words.chunk(2, -1)
            ends = torch.cat([word_at(onward, mask.long().sum(1) - 1), backward[:, :1]], -1)
            return Sentences(words, padding, self.widen(ends[:, 0]))
        entity = word_at(words, entity_index)
        weights = self.entity(entity) @ self.context(words).transpose(1, 2) + padding[:, None]
        return Sentences(words, padding, torch.cat([entity, weights.softmax(-1) @ words], -1)[:, 0])
