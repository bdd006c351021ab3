"""STGRN's inputs as named arrays, for training and for the exported graph alike.

Of the window: `features` [N, K, F], `frame_features` [N, G], `boxes_xyxy` [N, K, 4], `labels`
[N, K, K], `edges` [N, K, 2M + 1] and `frame_mask` [N]. Of a sentence: `word_ids` [L] and
`entity_index`; with evidence, also that of each region as `clues` [N, K, C], that of each frame as
`frame_clues` [N, D], and the evidence's answer as `prior_*`. Each gains a leading batch axis,
which for the window's may be 1. Stored bundles have these names.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grounding.engines.base import Arrays
from grounding.geometry import area, centre, sigmoid, size
from grounding.kinds import KINDS
from grounding.language.meaning import Layout, Motion, Phase
from grounding.stgrn.config import NO_RELATION, ModelConfig
from grounding.stgrn.evidence.encoded import EncodedSentence
from grounding.stgrn.evidence.matching import Evidence
from grounding.stgrn.evidence.relations import pace
from grounding.stgrn.graph.edges import NO_EDGE
from grounding.stgrn.graph.linking import Graph
from grounding.stgrn.tubes.spans import anchors
from grounding.stgrn.tubes.values import Scores

REGION_FEATURES = len(KINDS) + 13
FRAME_FEATURES = 4
_REGION_EVIDENCE = {1: 23, 2: 29, 3: 29}  # by version of the features; 2 added columns at the end
FRAME_EVIDENCE = 10 + len(Layout) + len(Motion) + len(Phase)
_PADDING = {"edges": NO_EDGE, "labels": NO_RELATION}


def region_evidence_width(config: ModelConfig) -> int:
    return _REGION_EVIDENCE[config.features_version]


def window_inputs(graph: Graph, config: ModelConfig) -> Arrays:
    """All but `labels`, which the relation classifier makes from these."""
    regions, tracks = graph.regions, graph.tracks
    boxes, strength = regions.square_boxes, regions.objectness
    velocity = pace(graph)
    own = np.arange(strength.size).reshape(strength.shape)
    region_features = [
        np.exp(regions.kinds - strength[..., None]),
        2 * centre(regions.boxes_xyxy) - 1,
        np.log(size(boxes) + 0.01) / 2 + 0.7,
        np.tanh(velocity),
        np.tanh(np.linalg.norm(velocity, axis=-1)),
        np.clip(strength / 2 + 1, -2, 2),
        graph.part,
        np.log(np.minimum(tracks.sightings, 20)) / 2,
        tracks.before == own,
        tracks.after == own,
        np.tanh(tracks.change(area(boxes)) / (area(boxes) + 1e-4)),
    ]
    places = np.arange(len(regions))
    frame_features = [
        regions.cuts,
        np.minimum(np.diff(regions.covers_s)[:, 0], 1),
        places == 0,
        places == len(regions) - 1,
    ]
    if config.appearance:  # unit vectors, scaled so that each element is about 1
        gain = np.sqrt(config.appearance)
        region_features.append(gain * graph.embeddings)
        frame_features.append(gain * regions.frame_features)
    return {
        "features": _columns(region_features, 2),
        "frame_features": _columns(frame_features, 1),
        "boxes_xyxy": regions.boxes_xyxy,
        "edges": graph.edges,
        "frame_mask": np.ones(len(regions), np.int64),
    }


def word_inputs(word_ids: Sequence[int], encoded: EncodedSentence) -> Arrays:
    return {
        "word_ids": np.array(word_ids, np.int64),
        "entity_index": np.array(encoded.parse.entity_index, np.int64),
    }


def evidence_inputs(
    graph: Graph, encoded: EncodedSentence, evidence: Evidence, prior: Scores, config: ModelConfig
) -> Arrays:
    tracks = graph.tracks
    lead = np.maximum(prior.region_logits - prior.region_logits.max(), -8)
    changes = [tracks.change(v) for v in (evidence.relation, evidence.contact, evidence.nearness)]
    logits = (
        lead,
        evidence.presence,
        evidence.identity - evidence.identity.max(),
        evidence.partner - evidence.partner.max(),
        evidence.noun,
        evidence.description,
        evidence.contrast,
        evidence.colour,
        evidence.rival,
    )
    fits = (evidence.relation, evidence.contact, evidence.nearness, evidence.motion)
    region_evidence = [
        *(np.tanh(values / 3) for values in logits),
        *fits,
        *(2 * change for change in changes),
        *(2 * change.ravel()[tracks.after] for change in changes),
        np.exp(lead),
        evidence.relation.ravel()[tracks.before.ravel()[tracks.before]] - evidence.relation,
        evidence.relation.ravel()[tracks.after.ravel()[tracks.after]] - evidence.relation,
        evidence.relation - tracks.mean(evidence.relation, np.ones_like(lead)),
        np.tanh((evidence.view - evidence.view.max()) / 3),
        np.tanh(evidence.view - tracks.mean(evidence.view, np.ones_like(lead))),
        np.tanh(tracks.change(evidence.view)),
        evidence.described / (tracks.best(evidence.described) + 1e-30),
        evidence.logic,
        evidence.holds,
    ]
    frames = len(graph.regions)
    start, end = prior.clips.reshape(-1, 2)[prior.clip_logits.argmax()]
    middle = np.arange(frames) + 0.5
    facts = [
        np.tanh(evidence.partner.max() / 3),
        encoded.parse.partner is None,
        encoded.parse.asks == "who",
        encoded.parse.asks == "what",
        encoded.parse.target_is_subject,
        *(layout is encoded.meaning.layout for layout in Layout),
        *(phase is encoded.meaning.phase for phase in Phase),
        *(motion is encoded.meaning.motion for motion in Motion),
    ]
    frame_evidence = [
        np.exp(lead.max(1)),
        sigmoid(prior.clip_logits.max(1)),
        (middle > start) & (middle < end),
        np.tanh((middle - start) / 4),
        np.tanh((end - middle) / 4),
        np.tile(np.array(facts, np.float32), (frames, 1)),
    ]
    return {
        "clues": _columns(region_evidence, 2)[..., : region_evidence_width(config)],
        "frame_clues": _columns(frame_evidence, 1),
        "prior_clip_logits": prior.clip_logits.astype(np.float32),
        "prior_offsets": (anchors(frames, config.clip_widths) - prior.clips).astype(np.float32),
        "prior_region_logits": lead.astype(np.float32),
    }


def stack(items: Sequence[Arrays]) -> Arrays:
    """A batch, with each item's first axis (frames or words) padded to the longest."""
    batch = {}
    for name, first in items[0].items():
        shape = (max(len(item[name]) for item in items), *first.shape[1:]) if first.ndim else ()
        batch[name] = np.full((len(items), *shape), _PADDING.get(name, 0), first.dtype)
        for row, item in enumerate(items):
            batch[name][(row, slice(len(item[name]))) if first.ndim else row] = item[name]
    return batch


def _columns(parts: Sequence[NDArray[Any]], axis: int) -> NDArray[np.float32]:
    columns = [part if part.ndim > axis else part[..., None] for part in parts]
    return np.concatenate(columns, axis, dtype=np.float32)
