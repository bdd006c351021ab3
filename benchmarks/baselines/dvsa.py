"""DVSA (Karpathy and Fei-Fei, 2015) on tubes: a clip is as like a sentence as its best tube is."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.encoders import LstmSentences
from benchmarks.baselines.ranking import both_ways, soft_best
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig


class Dvsa(Where):
    def __init__(self, config: ModelConfig, encoder: type[nn.Module]) -> None:
        super().__init__(config)
        self.sentences = LstmSentences(config)
        self.tubes = encoder(self.features, config.width)

    def _cosines(self, clips: Clips) -> Tensor:
        """[K, clips, sentences]."""
        seen = functional.normalize(self.tubes(clips.segments()), dim=-1)
        said = functional.normalize(self.sentences(clips.word_ids), dim=-1)
        return torch.einsum("bkw,sw->kbs", seen, said)

    def forward(self, clips: Clips) -> Tensor:
        return self._cosines(clips).diagonal(dim1=1, dim2=2).T

    def loss(self, clips: Clips) -> Tensor:
        return both_ways(soft_best(self._cosines(clips), 0), clips.strangers())
