"""Scenes made into padded batches of inputs and targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays
from grounding.geometry import Floats, iou, span_iou
from grounding.language.vocabulary import Vocabulary
from grounding.regions import Regions
from grounding.stgrn.config import NO_RELATION, ModelConfig
from grounding.stgrn.evidence.matcher import Matcher
from grounding.stgrn.inputs import stack, window_inputs
from grounding.stgrn.steps import sentence_inputs
from grounding.stgrn.tubes.spans import anchors, relative_fit
from grounding.stgrn.tubes.values import Scores
from grounding.training.examples import Scene, TrueTube

_SAME_OBJECT_IOU = 0.5


@dataclass(frozen=True, slots=True)
class Batch:
    windows: Arrays  # one for each scene
    scene_of: NDArray[np.int64]  # for each sentence, its scene's row in `windows`
    sentences: Arrays
    targets: Arrays


def sentence_batch(scenes: Sequence[Scene], config: ModelConfig) -> Batch:
    vocabulary = Vocabulary(config.vocabulary)
    windows, rows, sentences, targets = [], [], [], []
    for row, scene in enumerate(scenes):
        graph = scene.graph
        windows.append(window_inputs(graph, config))
        for example in scene.examples:
            rows.append(row)
            matcher = Matcher(graph, [example.encoded])
            inputs, answer = (
                sentence_inputs(matcher, example.encoded, config, vocabulary),
                example.answer,
            )
            if answer and not answer.has_boxes and inputs.prior:
                answer = _on_likeliest_regions(answer, scene.regions, inputs.prior)
            sentences.append(inputs.arrays)
            targets.append(_targets(scene.regions, answer, config))
    spans = np.stack([target.pop("span") for target in targets])
    return Batch(stack(windows), np.array(rows), stack(sentences), stack(targets) | {"span": spans})


def relation_batch(scenes: Sequence[Scene], config: ModelConfig, *, frames: int = 12) -> Arrays:
    """Evenly spaced frames of each scene, with the true label of every pair of regions."""
    parts: dict[str, list[NDArray[np.generic]]] = {"features": [], "boxes_xyxy": [], "labels": []}
    for scene in scenes:
        arrays = window_inputs(scene.graph, config) | {"labels": _labels(scene)}
        for name, collected in parts.items():
            collected.append(arrays[name][:: max(len(scene.regions) // frames, 1)])
    return {name: np.concatenate(collected) for name, collected in parts.items()}


def _labels(scene: Scene) -> NDArray[np.int64]:
    boxes = scene.regions.boxes_xyxy
    labels = np.full((*boxes.shape[:2], boxes.shape[1]), NO_RELATION, np.int64)
    # Where several hold of one pair, an action says more than a place, and actions come later.
    for triplet in sorted(scene.triplets, key=lambda triplet: triplet.predicate):
        subjects, things = (
            iou(boxes[triplet.frames], truth[:, None]) > _SAME_OBJECT_IOU
            for truth in (triplet.subject_xyxy, triplet.object_xyxy)
        )
        pairs = subjects[:, :, None] & things[:, None]
        labels[triplet.frames] = np.where(pairs, triplet.predicate, labels[triplet.frames])
    return labels


def _on_likeliest_regions(answer: TrueTube, regions: Regions, prior: Scores) -> TrueTube:
    """Region scores also say when, so they must learn a span even if no boxes came with it."""
    boxes = regions.boxes_xyxy[np.arange(len(regions)), prior.region_logits.argmax(1)]
    return TrueTube(answer.start, answer.end, boxes)


def _targets(regions: Regions, answer: TrueTube | None, config: ModelConfig) -> Arrays:
    frames = len(regions)
    clips, places = anchors(frames, config.clip_widths), np.arange(frames)
    clip_ious: Floats
    region_ious: Floats
    if answer is None:
        span, inside = np.zeros(2), np.ones(frames)
        clip_ious, region_ious = np.zeros(clips.shape[:2]), np.zeros(regions.shape)
    else:
        span = np.clip([answer.start, answer.end], 0, frames)
        shares = np.clip(np.minimum(places + 1, span[1]) - np.maximum(places, span[0]), 0, 1)
        inside = shares >= min(shares.max(), 0.5)
        clip_ious = relative_fit(clips, span) if config.evidence else span_iou(clips, span)
        region_ious = iou(regions.boxes_xyxy, answer.boxes_xyxy[:, None])
        if config.evidence:  # its region scores also say when, and so learn from every frame
            region_ious, inside = region_ious * shares[:, None], np.ones(frames)
        inside = inside * answer.has_boxes
    arrays = {
        "clips": clips,
        "clip_ious": clip_ious,
        "span": span,
        "region_ious": region_ious,
        "region_frames": inside,
        "frame_mask": np.ones(frames),
    }
    return {name: np.asarray(values, np.float32) for name, values in arrays.items()}
