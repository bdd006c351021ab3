"""Zhou et al. (2018), as the supplement has it: a region a frame, and all frames weigh alike."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.encoders import LstmSentences
from benchmarks.baselines.ranking import both_ways, soft_best
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig


class Zhou(Where):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.sentences = LstmSentences(config)
        self.region = nn.Linear(self.features, 2 * config.width)

    def _cosines(self, clips: Clips) -> Tensor:
        """[clips, N, K, sentences]."""
        seen = functional.normalize(self.region(clips.regions), dim=-1)
        return seen @ functional.normalize(self.sentences(clips.word_ids), dim=-1).T

    def loss(self, clips: Clips) -> Tensor:
        scores = clips.frame_mean(soft_best(self._cosines(clips), 2))
        return both_ways(scores, clips.strangers())

    def paths(self, clips: Clips) -> Tensor:
        return torch.einsum("bnkb->bnk", self._cosines(clips)).argmax(-1)
