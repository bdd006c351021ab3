"""The sentence encoder: a BiGRU and entity attention (eq. 1)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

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


class SentenceEncoder(nn.Module):
    def __init__(self, vocabulary: int, word_width: int, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, word_width, padding_idx=0)
        self.gru = BiGRU(word_width, width)
        self.entity = nn.Linear(width, width, bias=False)  # W_1^s
        self.context = nn.Linear(width, width, bias=False)  # W_2^s

    def forward(self, word_ids: Tensor, entity_index: Tensor) -> Sentences:
        mask = word_ids > 0
        words = self.gru(self.embedding(word_ids), mask)
        padding = (1 - mask.to(words.dtype)) * MASKED
        entity = words.gather(1, entity_index[:, None, None].expand(-1, 1, words.shape[2]))
        weights = self.entity(entity) @ self.context(words).transpose(1, 2) + padding[:, None]
        return Sentences(words, padding, torch.cat([entity, weights.softmax(-1) @ words], -1)[:, 0])
