"""What the baselines that say when have in common. They see whole frames, never regions."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from benchmarks.baselines.answers import Span, each_sentence, overlaps_along
from grounding.geometry import Floats
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.inputs import FRAME_FEATURES
from grounding.stgrn.network.model import Network
from grounding.stgrn.network.text import SentenceEncoder, Sentences
from grounding.training.batches import Batch, sentence_batch
from grounding.training.examples import Scene
from grounding.training.losses import Targets
from grounding.training.steps import Objective, tensors_for


class When(Network):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.sentences = SentenceEncoder(config)
        self.frames = nn.Linear(FRAME_FEATURES + config.appearance, config.width)

    def loss(self, frames: Tensor, sentences: Sentences, truth: Targets) -> Tensor:
        """`frames` is [B, N, W]."""
        raise NotImplementedError

    def ends(self, frames: Tensor, sentences: Sentences, mask: Tensor, clips: Tensor) -> Tensor:
        """[B, 2]: each answer's start and end, in frames. `clips` are eq. 11's candidates."""
        raise NotImplementedError

    def read(self, batch: Batch) -> tuple[Tensor, Sentences, Targets]:
        features = {"frames": batch.windows["frame_features"][batch.scene_of]}
        frames = self.frames(tensors_for(features, self)["frames"]).relu()
        sentences = self.sentences(**tensors_for(batch.sentences, self))
        return frames, sentences, Targets(**tensors_for(batch.targets, self))

    @torch.no_grad()
    def spans(self, scene: Scene) -> list[Span]:
        frames, sentences, given = self.read(sentence_batch([scene], self.config))
        ends = self.ends(frames, sentences, given.frame_mask, given.clips)
        return [Span.around(start, end, len(scene.regions)) for start, end in ends.tolist()]


def _measure(model: When, scenes: Sequence[Scene]) -> Floats:
    """With no boxes of its own, it is judged by tIoU in both columns."""
    rows = [
        overlaps_along(scene, answer, span, np.zeros(len(span.frames), int))[0]
        for scene in scenes
        for (_, answer), span in zip(each_sentence(scene), model.spans(scene), strict=True)
    ]
    return np.column_stack([rows, rows])


WHEN = Objective(sentence_batch, lambda model, batch, _: model.loss(*model.read(batch)), _measure)
