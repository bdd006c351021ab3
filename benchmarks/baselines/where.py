"""What the baselines that say where have in common. They work within a clip that is given."""

from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from benchmarks.baselines.answers import Span, each_sentence, given_span, overlaps_along
from benchmarks.baselines.proposals import linked_tubes, segment_shares
from grounding.engines.base import Arrays
from grounding.geometry import Floats, iou
from grounding.language.vocabulary import Vocabulary
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.inputs import REGION_FEATURES, stack, window_inputs, word_inputs
from grounding.stgrn.network.model import Network
from grounding.stgrn.tubes.paths import Indices
from grounding.training.examples import Scene
from grounding.training.steps import Objective, tensors_for

_TUBES: WeakKeyDictionary[Scene, dict[Span, Indices]] = WeakKeyDictionary()


class Clips(NamedTuple):
    """A batch of trimmed clips, one for each sentence."""

    word_ids: Tensor  # [B, L]
    entity_index: Tensor  # [B]
    regions: Tensor  # [B, N, K, F]
    frames: Tensor  # [B, N, G]
    frame_mask: Tensor  # [B, N]
    tubes: Tensor  # [B, N, K]: the region of each tube in each frame
    shares: Tensor  # [B, N, S]
    scene: Tensor  # [B]: clips of one video are no negatives for each other
    region_ious: Tensor  # [B, N, K]; only supervised losses read it

    def segments(self) -> Tensor:
        """[B, K, S, F]: each tube's mean feature in each of its segments."""
        along = self.regions.take_along_dim(self.tubes[..., None], 2)
        return torch.einsum("bnkf,bns->bksf", along, self.shares)

    def frame_mean(self, values: Tensor) -> Tensor:
        return torch.einsum("bn...,bn->b...", values, self.shares.mean(-1))

    def tube_ious(self) -> Tensor:
        return self.frame_mean(self.region_ious.gather(2, self.tubes))

    def strangers(self) -> Tensor:
        """[B, B]: true where two clips are of different videos."""
        return self.scene[:, None] != self.scene


class Where(Network):
    """A method that picks a whole tube defines `forward`, as [B, K] scores of the tubes."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.features = REGION_FEATURES + config.appearance  # F

    def loss(self, clips: Clips) -> Tensor:
        raise NotImplementedError

    def paths(self, clips: Clips) -> Tensor:
        """[B, N]: the region chosen in each frame."""
        return clips.tubes.take_along_dim(self(clips).argmax(1)[:, None, None], 2)[..., 0]

    def read(self, batch: Arrays) -> Clips:
        return Clips(**tensors_for(batch, self))

    @torch.no_grad()
    def overlaps(self, scene: Scene, spans: Sequence[Span] | None) -> list[tuple[float, float]]:
        """With no `spans`, the true ones are given."""
        answers = [a if spans else given_span(a) for _, a in each_sentence(scene)]
        spans = spans or [Span.of(answer) for answer in answers]
        paths = self.paths(self.read(stack(_trim(scene, spans, self.config)))).cpu().numpy()
        return [
            overlaps_along(scene, answer, span, path[: len(span.frames)])
            for answer, span, path in zip(answers, spans, paths, strict=True)
        ]


def _trim(scene: Scene, spans: Sequence[Span], config: ModelConfig, row: int = 0) -> list[Arrays]:
    window, vocabulary = window_inputs(scene.graph, config), Vocabulary(config.vocabulary)
    linked, items = _TUBES.setdefault(scene, {}), []
    for (encoded, answer), span in zip(each_sentence(scene), spans, strict=True):
        inside = slice(*span)
        if span not in linked:
            linked[span] = linked_tubes(scene.regions[inside])
        ious = iou(scene.regions.boxes_xyxy[inside], answer.boxes_xyxy[inside, None])
        items.append(
            word_inputs(vocabulary.encode(encoded.parse), encoded)
            | {
                "regions": window["features"][inside],
                "frames": window["frame_features"][inside],
                "frame_mask": np.ones(len(ious), np.float32),
                "tubes": linked[span],
                "shares": segment_shares(len(ious)),
                "scene": np.array(row),
                "region_ious": ious.astype(np.float32),
            }
        )
    return items


def _true_clips(scenes: Sequence[Scene], config: ModelConfig) -> Arrays:
    items = []
    for row, scene in enumerate(scenes):
        items += _trim(scene, [Span.of(answer) for _, answer in each_sentence(scene)], config, row)
    return stack(items)


def _measure(model: Where, scenes: Sequence[Scene]) -> Floats:
    return np.array([row for scene in scenes for row in model.overlaps(scene, None)])


WHERE = Objective(_true_clips, lambda model, batch, _: model.loss(model.read(batch)), _measure)
