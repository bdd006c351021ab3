"""GroundeR (Rohrbach et al., 2016), supervised: attention over the regions of each frame alone."""

from torch import Tensor, nn

from benchmarks.baselines.encoders import LstmSentences
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig

_MATCH_IOU = 0.5


class GroundeR(Where):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width = 2 * config.width
        self.sentences = LstmSentences(config)
        self.region = nn.Linear(self.features, width)
        self.sentence = nn.Linear(width, width, bias=False)
        self.attend = nn.Linear(width, 1, bias=False)

    def forward(self, clips: Clips) -> Tensor:
        """[B, N, K]."""
        said = self.sentence(self.sentences(clips.word_ids))[:, None, None]
        return self.attend((self.region(clips.regions) + said).relu())[..., 0]

    def loss(self, clips: Clips) -> Tensor:
        best = clips.region_ious.max(-1, keepdim=True)
        errors = -self(clips).log_softmax(-1).gather(-1, best.indices)
        return clips.frame_mean(errors * (best.values > _MATCH_IOU)).mean()

    def paths(self, clips: Clips) -> Tensor:
        return self(clips).argmax(-1)
