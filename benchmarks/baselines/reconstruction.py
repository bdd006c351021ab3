"""GroundeR on tubes, without boxes: attend to the tube from which the sentence can be rebuilt."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.encoders import LstmSentences
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig


class Reconstruction(Where):
    def __init__(self, config: ModelConfig, encoder: type[nn.Module]) -> None:
        super().__init__(config)
        width = 2 * config.width
        self.sentences = LstmSentences(config)
        self.tubes = encoder(self.features, config.width)
        self.attend = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(), nn.Linear(width, 1))
        self.decoder = nn.LSTM(config.word_width + width, width, batch_first=True)
        self.next_word = nn.Linear(width, self.sentences.embedding.num_embeddings)

    def _attention(self, clips: Clips, seen: Tensor) -> Tensor:
        said = self.sentences(clips.word_ids)[:, None].expand_as(seen)
        return self.attend(torch.cat([seen, said], -1))[..., 0]

    def forward(self, clips: Clips) -> Tensor:
        return self._attention(clips, self.tubes(clips.segments()))

    def loss(self, clips: Clips) -> Tensor:
        """The decoder is given the attended tube alone: with the sentence, it need not look."""
        seen = self.tubes(clips.segments())
        attended = self._attention(clips, seen).softmax(-1)[:, None] @ seen
        before = self.sentences.embedding(functional.pad(clips.word_ids[:, :-1], (1, 0)))
        steps = torch.cat([before, attended.expand(-1, before.shape[1], -1)], -1)
        logits = self.next_word(self.decoder(steps)[0])
        return functional.cross_entropy(logits.transpose(1, 2), clips.word_ids, ignore_index=0)
