"""The Spatio-Temporal Graph Reasoning Network (Zhang et al., "Where Does It Exist", CVPR 2020)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from grounding.stgrn.config import LABELS, ModelConfig
from grounding.stgrn.graph.edges import REACH
from grounding.stgrn.inputs import (
    FRAME_EVIDENCE,
    FRAME_FEATURES,
    REGION_FEATURES,
    region_evidence_width,
)
from grounding.stgrn.network.localizers import SpatialLocalizer, TemporalLocalizer
from grounding.stgrn.network.reasoning import ExplicitEdges, Fusion, GraphLayer, TemporalEdges
from grounding.stgrn.network.relations import RelationClassifier, box_vectors
from grounding.stgrn.network.text import SentenceEncoder


class Prediction(NamedTuple):
    clip_logits: Tensor  # [B, N, P]
    offsets: Tensor  # [B, N, P, 2], to subtract from a clip's start and end
    region_logits: Tensor  # [B, N, K]


class EvidenceEncoder(nn.Module):
    """The evidence, as additions to the region and frame features. The paper has no such input."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        hidden = 3 * config.width
        self.traits = nn.Linear(REGION_FEATURES, hidden)  # stored checkpoints have this name
        self.region = nn.Linear(region_evidence_width(config), hidden, bias=False)
        self.context = nn.Linear(FRAME_EVIDENCE, hidden, bias=False)
        self.to_region = nn.Linear(hidden, config.width)
        self.to_frame = nn.Linear(FRAME_EVIDENCE, config.width)

    def forward(
        self, features: Tensor, clues: Tensor, frame_clues: Tensor
    ) -> tuple[Tensor, Tensor]:
        hidden = self.traits(features) + self.region(clues) + self.context(frame_clues)[:, :, None]
        return self.to_region(hidden.relu()), self.to_frame(frame_clues)


class Network(nn.Module):
    """What the training loop can train and save."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config


class STGRN(Network):
    offset_unit: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        width, nodes = config.width, 2 * config.width
        self.relations = RelationClassifier(config)
        self.sentences = SentenceEncoder(config)
        self.regions = nn.Linear(REGION_FEATURES + config.appearance, width)
        self.frames = nn.Linear(FRAME_FEATURES + config.appearance, width)
        self.clues = EvidenceEncoder(config)  # stored checkpoints have this name
        self.fusion = Fusion(width)
        self.label_coefficients = nn.Linear(nodes, LABELS)  # W^r, b^r
        self.layers = nn.ModuleList(GraphLayer(config) for _ in range(config.layers))
        self.when = TemporalLocalizer(nodes, width, config.frame_width, len(config.clip_widths))
        self.where = SpatialLocalizer(nodes, config.frame_width)
        unit = torch.tensor(config.clip_widths, dtype=torch.float32)[:, None] / 4
        self.register_buffer("offset_unit", unit, persistent=False)
        if config.evidence:  # an untrained model gives the evidence's own answer
            self.scale_heads(0)

    @torch.no_grad()
    def scale_heads(self, factor: float) -> None:
        """Multiply what the heads add to the evidence's own answer, as `trust` does."""
        for head in (self.when.confidence, self.when.offsets, self.when.release, self.where):
            for parameter in head.parameters():
                parameter.mul_(factor)

    def forward(
        self,
        features: Tensor,
        frame_features: Tensor,
        boxes_xyxy: Tensor,
        labels: Tensor,
        edges: Tensor,
        frame_mask: Tensor,
        word_ids: Tensor,
        entity_index: Tensor,
        clues: Tensor | None = None,
        frame_clues: Tensor | None = None,
        prior_clip_logits: Tensor | None = None,
        prior_offsets: Tensor | None = None,
        prior_region_logits: Tensor | None = None,
    ) -> Prediction:
        """The arguments are described in `inputs.py`. Those that default to None are evidence."""
        batch = word_ids.shape[0]

        def per_sentence(values: Tensor) -> Tensor:
            return values.expand(batch, *[-1] * (values.dim() - 1))

        sentences = self.sentences(word_ids, entity_index)
        regions, frames = (
            per_sentence(self.regions(features)),
            per_sentence(self.frames(frame_features)),
        )
        bias = torch.zeros_like(regions[..., 0])
        if clues is not None and frame_clues is not None and prior_region_logits is not None:
            of_regions, of_frames = self.clues(features[..., :REGION_FEATURES], clues, frame_clues)
            regions, frames = regions + of_regions, frames + of_frames
            bias = prior_region_logits

        nodes = self.fusion(regions, sentences)
        boxes = per_sentence(box_vectors(boxes_xyxy))
        explicit = ExplicitEdges.weigh(labels, self.label_coefficients(sentences.query).softmax(-1))
        temporal = TemporalEdges.locate(edges, batch, REACH, nodes.dtype)
        for layer in self.layers:
            nodes = layer(nodes, boxes, explicit, temporal)

        timing = self.when(nodes, sentences.query, frames, per_sentence(frame_mask), bias)
        region_logits = self.where(nodes, sentences.query, timing.frames)
        if prior_clip_logits is None or prior_offsets is None:
            return Prediction(timing.clip_logits, timing.offsets, region_logits)
        trust = 1.0 if self.training else self.config.trust
        moves = timing.offsets * self.offset_unit - prior_offsets * timing.release[..., None]
        return Prediction(
            prior_clip_logits + trust * timing.clip_logits,
            prior_offsets + trust * moves,
            bias + trust * region_logits,
        )
