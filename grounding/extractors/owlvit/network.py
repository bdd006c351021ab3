"""The detector's whole graph: `uint8` frames in, K regions a frame out."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from grounding.extractors.layers import TowerShape, unit_length
from grounding.extractors.owlvit.colours import colour_shares
from grounding.extractors.owlvit.towers import IMAGE_SHAPE, Candidates, ImageTower
from grounding.kinds import NAMES_OF_KIND

_DUPLICATE_IOU = 0.65
_DUPLICATE_PENALTY = 20.0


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


class DetectorNetwork(nn.Module):
    names: Tensor

    def __init__(self, tower: ImageTower, names_by_kind: list[Tensor], *, regions: int) -> None:
        """`names_by_kind` holds, for each kind, the text embeddings of its names."""
        super().__init__()
        self.tower, self.regions = tower, regions
        self._kind_sizes = [len(names) for names in names_by_kind]
        self.register_buffer("names", torch.cat(names_by_kind).T.contiguous())

    def forward(self, frames: Tensor, sizes_px: Tensor) -> Detections:
        """`frames` is [B, H, W, 3], padded at the right and bottom from the [B, 2] (w, h) sizes."""
        pixels = frames.float().permute(0, 3, 1, 2)
        return self.choose(self.tower(pixels), pixels, sizes_px)

    def choose(self, found: Candidates, pixels: Tensor, sizes_px: Tensor) -> Detections:
        limits = torch.cat([sizes_px, sizes_px], -1)[:, None]
        boxes_px = torch.minimum(found.boxes_xyxy_px.clamp(min=0), limits)
        dots = torch.split(found.embeddings @ self.names, self._kind_sizes, -1)
        best_dots = torch.stack([kind.amax(-1) for kind in dots], -1)
        kinds = (best_dots + found.shift[..., None]) * found.scale[..., None]
        scores = kinds.amax(-1)  # [B, P]
        penalty = _DUPLICATE_PENALTY * _is_duplicate(boxes_px, scores)
        chosen = (scores - penalty).topk(self.regions, 1).indices

        def take(values: Tensor) -> Tensor:
            return values.gather(1, chosen[..., None].expand(-1, -1, values.shape[2]))

        kept_px = take(boxes_px)
        return Detections(
            kept_px / limits,
            take(found.embeddings),
            found.shift.gather(1, chosen),
            found.scale.gather(1, chosen),
            take(kinds),
            colour_shares(pixels, kept_px),
            unit_length((scores.softmax(1)[:, None] @ found.embeddings)[:, 0]),
            boxes_px / limits,
            scores.sigmoid(),
        )


def _is_duplicate(boxes: Tensor, scores: Tensor) -> Tensor:
    """1 where a better candidate has much the same box. Dense, because TensorRT builds no NMS."""
    x1, y1, x2, y2 = (boxes[..., i] for i in range(4))

    def shared(low: Tensor, high: Tensor) -> Tensor:
        ends = torch.minimum(high[:, :, None], high[:, None])
        return (ends - torch.maximum(low[:, :, None], low[:, None])).clamp(min=0)

    areas, overlap = (x2 - x1) * (y2 - y1), shared(x1, x2) * shared(y1, y2)
    alike = overlap > _DUPLICATE_IOU * (areas[:, :, None] + areas[:, None] - overlap)
    return (alike & (scores[:, None] > scores[:, :, None])).float().amax(-1)


def seeded_detector(shape: TowerShape = IMAGE_SHAPE) -> DetectorNetwork:
    """Seeded weights, for timing and checking engines with no download."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        names = [
            unit_length(torch.randn(len(kind), shape.embedding)) for kind in NAMES_OF_KIND.values()
        ]
        return DetectorNetwork(ImageTower(shape), names, regions=20).eval()
