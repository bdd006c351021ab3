"""STPR (Yamaguchi et al., 2017): mean-pooled tubes and sentences, ranked in one space."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.ranking import among_tubes, hinge
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.inputs import FRAME_FEATURES
from grounding.stgrn.network.text import SentenceEncoder


class Stpr(Where):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width = 2 * config.width
        self.sentences = SentenceEncoder(config)
        self.tube = nn.Linear(self.features, width)
        self.scene = nn.Linear(FRAME_FEATURES + config.appearance, width, bias=False)
        self.seen, self.said = nn.Linear(width, width), nn.Linear(width, width)

    def _embed(self, clips: Clips) -> tuple[Tensor, Tensor]:
        scene = self.scene(clips.frame_mean(clips.frames))[:, None]
        seen = self.seen((self.tube(clips.segments().mean(2)) + scene).relu())
        said = self.said(self.sentences(clips.word_ids, clips.entity_index).query.relu())
        return functional.normalize(seen, dim=-1), functional.normalize(said, dim=-1)

    def forward(self, clips: Clips) -> Tensor:
        return torch.einsum("bkw,bw->bk", *self._embed(clips))

    def loss(self, clips: Clips) -> Tensor:
        """A sentence ranks its own clip's tubes, and the true tube ranks the batch's sentences."""
        (seen, said), ious = self._embed(clips), clips.tube_ious()
        across = seen.take_along_dim(ious.argmax(1)[:, None, None], 1)[:, 0] @ said.T
        return among_tubes(torch.einsum("bkw,bw->bk", seen, said), ious) + hinge(
            across.diagonal(), across, clips.strangers()
        )
