"""The shapes that each graph must serve, and inputs of those shapes.

This needs no video library, so that graphs can be built and timed wherever PyTorch is.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from grounding.bundles.manifest import GraphName
from grounding.engines.base import Arrays, ShapeRange
from grounding.extractors.owlvit.phrases import TEXT_BATCH
from grounding.extractors.siglip.embedding import SENTENCE_TEXTS
from grounding.extractors.siglip.identity import TOKENS, VIEW_PX, WIDTH
from grounding.language.values import MAX_WORDS
from grounding.language.vocabulary import RESERVED_IDS
from grounding.stgrn.config import LABELS, ModelConfig
from grounding.stgrn.graph.edges import NO_EDGE, REACH
from grounding.stgrn.graph.windows import WINDOW_FRAMES
from grounding.stgrn.inputs import (
    FRAME_EVIDENCE,
    FRAME_FEATURES,
    REGION_FEATURES,
    region_evidence_width,
)
from grounding.stgrn.steps import SENTENCE_BATCH
from grounding.video.values import MAX_SIDE_PATCHES, MIN_SIDE_PATCHES, PATCH_PX

Size = Literal["smallest", "usual", "largest"]
SIZES: tuple[Size, ...] = ("smallest", "usual", "largest")
Axes = dict[str, tuple[str | int, ...]]  # for each input; a name stands for an axis that varies


@dataclass(frozen=True, slots=True)
class ModelSizes:
    """What a graph's inputs take from its pretrained model."""

    view_px: int = VIEW_PX
    view_tokens: tuple[int, int] = TOKENS, WIDTH  # how many in a text, and how wide
    vocabulary: int = 49408  # of the detector's texts, which end with its last token


DEFAULT_SIZES = ModelSizes()


def axes_of(
    graph: GraphName, config: ModelConfig, regions: int, sizes: ModelSizes = DEFAULT_SIZES
) -> Axes:
    clips, nodes = len(config.clip_widths), ("frames", regions)
    window: Axes = {
        "features": (1, *nodes, REGION_FEATURES + config.appearance),
        "boxes_xyxy": (1, *nodes, 4),
    }
    evidence: Axes = {
        "clues": ("sentences", *nodes, region_evidence_width(config)),
        "frame_clues": ("sentences", "frames", FRAME_EVIDENCE),
        "prior_clip_logits": ("sentences", "frames", clips),
        "prior_offsets": ("sentences", "frames", clips, 2),
        "prior_region_logits": ("sentences", *nodes),
    }
    by_graph: dict[GraphName, Axes] = {
        "detector": {"frames": ("batch", "height", "width", 3), "sizes_px": ("batch", 2)},
        "text": {"token_ids": ("phrases", "tokens")},
        "views": {
            "pictures": ("batch", sizes.view_px, sizes.view_px, 3),
            "boxes_xyxy": ("batch", regions, 4),
        },
        "sentences": {"token_vectors": ("texts", *sizes.view_tokens)},
        "relations": window,
        "stgrn": {
            "features": window["features"],
            "frame_features": (1, "frames", FRAME_FEATURES + config.appearance),
            "boxes_xyxy": window["boxes_xyxy"],
            "labels": (1, *nodes, regions),
            "edges": (1, *nodes, 2 * REACH + 1),
            "frame_mask": (1, "frames"),
            "word_ids": ("sentences", "words"),
            "entity_index": ("sentences",),
            **(evidence if config.evidence else {}),
        },
    }
    return by_graph[graph]


def shape_ranges(axes: Axes, max_batch: int) -> dict[str, ShapeRange]:
    least, most = MIN_SIDE_PATCHES * PATCH_PX, MAX_SIDE_PATCHES * PATCH_PX
    lengths = {
        "batch": (1, max_batch, max_batch),
        "height": (least, 384, most),
        "width": (least, 640, most),
        "phrases": (1, 16, TEXT_BATCH),
        "texts": (1, 2, SENTENCE_TEXTS),
        "tokens": (3, 8, 16),
        "frames": (1, 80, WINDOW_FRAMES),
        "sentences": (1, 4, SENTENCE_BATCH),
        "words": (1, 10, MAX_WORDS),
    }
    return {
        name: ShapeRange(
            **{
                size: tuple(lengths[a][i] if isinstance(a, str) else a for a in shape)
                for i, size in enumerate(SIZES)
            }
        )
        for name, shape in axes.items()
    }


def seeded_inputs(
    ranges: Mapping[str, ShapeRange], size: Size, sizes: ModelSizes = DEFAULT_SIZES
) -> Arrays:
    """Random, but within what each input may hold."""
    rng = np.random.default_rng(0)
    inputs: Arrays = {}
    for name, shapes in ranges.items():
        shape = getattr(shapes, size)
        match name:
            case "frames" | "pictures":
                values = rng.integers(0, 256, shape, np.uint8)
            case "sizes_px":
                values = np.tile(
                    np.array(inputs["frames"].shape[2:0:-1], np.float32), (shape[0], 1)
                )
            case "token_ids":
                values = rng.integers(1, sizes.vocabulary - 2, shape)
                values[:, 0], values[:, -1] = sizes.vocabulary - 2, sizes.vocabulary - 1
            case "boxes_xyxy":
                values = np.sort(rng.random((*shape[:-1], 2, 2), np.float32), -2).reshape(shape)
            case "labels":
                values = np.where(
                    rng.random(shape) < 0.05, rng.integers(LABELS, size=shape), LABELS - 1
                )
            case "edges":
                other = np.arange(shape[1])[:, None, None] + np.arange(-REACH, REACH + 1)
                values = np.where(
                    (other >= 0) & (other < shape[1]), rng.integers(shape[2], size=shape), NO_EDGE
                )
            case "frame_mask":
                values = np.ones(shape, np.int64)
            case "word_ids":  # later sentences are shorter
                lengths = np.maximum(shape[1] - np.arange(shape[0]), 1)[:, None]
                values = rng.integers(1, RESERVED_IDS, shape) * (np.arange(shape[1]) < lengths)
            case "entity_index":
                values = np.zeros(shape, np.int64)
            case _:
                values = rng.random(shape, np.float32) - np.float32(0.5)
        inputs[name] = values
    return inputs
