"""The detector's whole graph: `uint8` frames in, K regions a frame out."""

import torch
from torch import Tensor, nn

from grounding.extractors.choosing import Detections, choose_regions
from grounding.extractors.layers import TowerShape, unit_length
from grounding.extractors.owlvit.towers import IMAGE_SHAPE, ImageTower
from grounding.kinds import NAMES_OF_KIND
from grounding.video.values import MAX_SIDE_PATCHES


class DetectorNetwork(nn.Module):
    names: Tensor

    def __init__(self, tower: ImageTower, names_by_kind: list[Tensor], *, regions: int) -> None:
        """`names_by_kind` holds, for each kind, the text embeddings of its names."""
        super().__init__()
        self.tower, self.regions = tower, regions
        self._kind_sizes = [len(names) for names in names_by_kind]
        self._shortlist = tower.fewest_patches if tower.grid > MAX_SIDE_PATCHES else None
        self.register_buffer("names", torch.cat(names_by_kind).T.contiguous())

    def forward(self, frames: Tensor, sizes_px: Tensor) -> Detections:
        """`frames` is [B, H, W, 3], padded at the right and bottom from the [B, 2] (w, h) sizes."""
        pixels = frames.float().permute(0, 3, 1, 2)
        return choose_regions(
            self.tower(pixels),
            pixels,
            sizes_px,
            self.names,
            self._kind_sizes,
            regions=self.regions,
            shortlist=self._shortlist,
        )


def seeded_detector(shape: TowerShape = IMAGE_SHAPE) -> DetectorNetwork:
    """Seeded weights, for timing and checking engines with no download."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        names = [
            unit_length(torch.randn(len(kind), shape.embedding)) for kind in NAMES_OF_KIND.values()
        ]
        return DetectorNetwork(ImageTower(shape), names, regions=20).eval()
