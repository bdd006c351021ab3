"""L-Net (Chen et al., 2019): frames and words gate each other, and a pointer finds the ends."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.when import When
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.text import MASKED, BiGRU, Sentences
from grounding.training.losses import Targets


class Attention(nn.Module):
    """Additive attention's logits, [B, queries, keys]."""

    def __init__(self, queries: int, keys: int) -> None:
        super().__init__()
        self.query, self.key = nn.Linear(queries, keys), nn.Linear(keys, keys, bias=False)
        self.attend = nn.Linear(keys, 1, bias=False)

    def forward(self, queries: Tensor, keys: Tensor, padding: Tensor) -> Tensor:
        hidden = torch.tanh(self.query(queries)[:, :, None] + self.key(keys)[:, None])
        return self.attend(hidden)[..., 0] + padding[:, None]


class LNet(When):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width, state = config.width, config.frame_width
        self.video = BiGRU(width, width)
        self.to_words = Attention(width, width)
        self.frame_gate, self.word_gate = nn.Linear(width, width), nn.Linear(width, width)
        self.matching = BiGRU(2 * width, state)
        self.to_itself = Attention(state, state)
        self.gathering = BiGRU(2 * state, state)
        self.pointer = Attention(2 * width, state)
        self.step = nn.GRUCell(state, 2 * width)

    def forward(self, frames: Tensor, sentences: Sentences, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The logits [B, N] of the first frame and of the last."""
        padding, frames = (1 - mask) * MASKED, self.video(frames, mask)
        said = self.to_words(frames, sentences.words, sentences.padding).softmax(-1)
        said = said @ sentences.words
        gated = [frames * self.frame_gate(said).sigmoid(), said * self.word_gate(frames).sigmoid()]
        matched = self.matching(torch.cat(gated, -1), mask)
        context = self.to_itself(matched, matched, padding).softmax(-1) @ matched
        evidence = self.gathering(torch.cat([matched, context], -1), mask)
        first = self.pointer(sentences.query[:, None], evidence, padding)
        state = self.step((first.softmax(-1) @ evidence)[:, 0], sentences.query)
        return first[:, 0], self.pointer(state[:, None], evidence, padding)[:, 0]

    def loss(self, frames: Tensor, sentences: Sentences, truth: Targets) -> Tensor:
        first, last = self(frames, sentences, truth.frame_mask)
        start = truth.span[:, 0].round().minimum(truth.frame_mask.sum(1) - 1)
        end = (truth.span[:, 1].round() - 1).maximum(start)
        return functional.cross_entropy(first, start.long()) + functional.cross_entropy(
            last, end.long()
        )

    def ends(self, frames: Tensor, sentences: Sentences, mask: Tensor, clips: Tensor) -> Tensor:
        first, last = (logits.softmax(-1) for logits in self(frames, sentences, mask))
        best = (first[:, :, None] * last[:, None]).triu().flatten(1).argmax(1)
        return torch.stack([best // mask.shape[1], best % mask.shape[1] + 1], 1)
