"""The end of every detector's graph: its candidates, cut down to K regions a frame."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from grounding.extractors.colours import colour_shares
from grounding.extractors.layers import unit_length

_DUPLICATE_IOU = 0.65
_DUPLICATE_PENALTY = 20.0


class Candidates(NamedTuple):
    """P candidate regions of each frame."""

    boxes_xyxy_px: Tensor  # [B, P, 4]
    embeddings: Tensor  # [B, P, D], unit length
    shift: Tensor  # [B, P]
    scale: Tensor  # [B, P]


class Detections(NamedTuple):
    """The fields of `Regions`, then all P candidates, which parity checks compare before TopK."""

    boxes_xyxy: Tensor
    embeddings: Tensor
    shift: Tensor
    scale: Tensor
    kinds: Tensor
    colours: Tensor
    frame_features: Tensor
    candidate_boxes: Tensor
    candidate_scores: Tensor


def choose_regions(
    found: Candidates,
    pixels: Tensor,
    sizes_px: Tensor,
    names: Tensor,
    kind_sizes: Sequence[int],
    *,
    regions: int,
    shortlist: int | None = None,
) -> Detections:
    """`names` is [D, N]: the text embeddings of each kind's names, `kind_sizes` at a time.

    Every pair of candidates is compared, so a `shortlist` of the best saves much where P is large.
    """
    limits = torch.cat([sizes_px, sizes_px], -1)[:, None]
    boxes_px = torch.minimum(found.boxes_xyxy_px.clamp(min=0), limits)
    dots = torch.split(found.embeddings @ names, list(kind_sizes), -1)
    best_dots = torch.stack([kind.amax(-1) for kind in dots], -1)
    kinds = (best_dots + found.shift[..., None]) * found.scale[..., None]
    scores = kinds.amax(-1)  # [B, P]
    if shortlist:
        best, listed = scores.topk(shortlist, 1)
        chosen = listed.gather(1, _distinct(_take(boxes_px, listed), best, regions))
    else:
        chosen = _distinct(boxes_px, scores, regions)
    kept_px = _take(boxes_px, chosen)
    return Detections(
        kept_px / limits,
        _take(found.embeddings, chosen),
        found.shift.gather(1, chosen),
        found.scale.gather(1, chosen),
        _take(kinds, chosen),
        colour_shares(pixels, kept_px),
        unit_length((scores.softmax(1)[:, None] @ found.embeddings)[:, 0]),
        boxes_px / limits,
        scores.sigmoid(),
    )


def _take(values: Tensor, chosen: Tensor) -> Tensor:
    return values.gather(1, chosen[..., None].expand(-1, -1, values.shape[2]))


def _distinct(boxes: Tensor, scores: Tensor, count: int) -> Tensor:
    penalty = _DUPLICATE_PENALTY * _is_duplicate(boxes, scores)
    return (scores - penalty).topk(count, 1).indices


def _is_duplicate(boxes: Tensor, scores: Tensor) -> Tensor:
    """1 where a better candidate has much the same box. Dense, because TensorRT builds no NMS."""
    x1, y1, x2, y2 = (boxes[..., i] for i in range(4))

    def shared(low: Tensor, high: Tensor) -> Tensor:
        ends = torch.minimum(high[:, :, None], high[:, None])
        return (ends - torch.maximum(low[:, :, None], low[:, None])).clamp(min=0)

    areas, overlap = (x2 - x1) * (y2 - y1), shared(x1, x2) * shared(y1, y2)
    alike = overlap > _DUPLICATE_IOU * (areas[:, :, None] + areas[:, None] - overlap)
    return (alike & (scores[:, None] > scores[:, :, None])).float().amax(-1)
