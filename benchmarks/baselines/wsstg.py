"""WSSTG (Chen et al., 2019), supervised: each segment of a tube attends to the words."""

from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.lnet import Attention
from benchmarks.baselines.ranking import among_tubes
from benchmarks.baselines.where import Clips, Where
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.network.text import SentenceEncoder


class Wsstg(Where):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width = config.width
        self.sentences = SentenceEncoder(config)
        self.segment = nn.Linear(self.features, width)
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.to_words = Attention(width, width)
        self.entity = nn.Linear(2 * width, width) if config.query == "entity" else None

    def forward(self, clips: Clips) -> Tensor:
        segments = self.segment(clips.segments())
        seen = self.lstm(segments.flatten(0, 1))[0].reshape(segments.shape).flatten(1, 2)
        words, padding, query = self.sentences(clips.word_ids, clips.entity_index)
        guided = self.to_words(seen, words, padding).softmax(-1) @ words
        if self.entity:  # Table 6
            guided = guided + self.entity(query)[:, None]
        return functional.cosine_similarity(seen, guided, -1).reshape(segments.shape[:3]).mean(-1)

    def loss(self, clips: Clips) -> Tensor:
        return among_tubes(self(clips), clips.tube_ious())
