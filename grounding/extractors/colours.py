"""The share of each basic colour in parts of each box, as a piece of the detector's graph.

The detector's embeddings bind colours to things poorly ("red mug" matches a blue mug well), and
nothing after the detector sees pixels, so colours are counted here.
"""

import torch
from torch import Tensor
from torch.nn import functional

from grounding.extractors.layers import cell_shares
from grounding.language.lexicon import COLOURS
from grounding.regions import ZONES

_CELL_PX = 4
# Hue in degrees: where each starts and ends.
_HUES = {
    "orange": (14, 42),
    "yellow": (42, 70),
    "green": (70, 175),
    "blue": (175, 258),
    "purple": (258, 310),
    "magenta": (310, 338),
}


def colour_shares(pixels: Tensor, boxes_xyxy_px: Tensor) -> Tensor:
    """[B, 3, H, W] from 0 to 255 and [B, K, 4] give [B, K, zones, colours], each summing to 1."""
    names = _name_colours(functional.avg_pool2d(pixels, _CELL_PX) / 255)  # [B, h, w, C]
    batch, rows, columns = names.shape[0], names.shape[1], names.shape[2]
    corner = boxes_xyxy_px[:, :, None, :2] / _CELL_PX
    size = boxes_xyxy_px[:, :, None, 2:] / _CELL_PX - corner
    zones = pixels.new_tensor(list(ZONES.values()))
    low = (corner + zones[:, :2] * size).flatten(1, 2)  # [B, K * zones, 2]
    high = (corner + zones[:, 2:] * size).flatten(1, 2)
    across = cell_shares(low[..., 0], high[..., 0], columns)
    down = cell_shares(low[..., 1], high[..., 1], rows)
    by_column = (down @ names.flatten(2)).reshape(batch, -1, columns, len(COLOURS))
    shares = (by_column * across[..., None]).sum(2)
    return shares.reshape(batch, -1, len(ZONES), len(COLOURS))


def _name_colours(rgb: Tensor) -> Tensor:
    red, green, blue = rgb[:, 0], rgb[:, 1], rgb[:, 2]
    value = torch.maximum(torch.maximum(red, green), blue)
    chroma = value - torch.minimum(torch.minimum(red, green), blue)
    step = 60 / (chroma + 1e-4)
    hue = torch.where(green >= value, 120 + (blue - red) * step, 240 + (red - green) * step)
    hue = torch.where(red >= value, (green - blue) * step, hue)
    hue = torch.where(hue < 0, hue + 360, hue)

    def over(amount: Tensor, limit: float | Tensor, softness: float) -> Tensor:
        return torch.sigmoid((amount - limit) / softness)

    vivid = over(chroma, 0.05 + 0.12 * value, 0.018) * over(value, 0.14, 0.03)
    band = {name: over(hue, a, 3) - over(hue, b, 3) for name, (a, b) in _HUES.items()}
    reddish = 1 - torch.stack(list(band.values())).sum(0)
    pale = over(value, 0.6, 0.06) * (1 - over(chroma, 0.5 * value, 0.05))
    dull = 1 - over(chroma, 0.33, 0.06)
    muddy = (1 - over(chroma, 0.4 * value, 0.03)) * (1 - pale)
    light, bright = over(value, 0.25, 0.04), over(value, 0.7, 0.06)
    shares = {
        "black": (1 - vivid) * (1 - light),
        "grey": (1 - vivid) * light * (1 - bright),
        "white": (1 - vivid) * light * bright,
        "red": vivid * reddish * (1 - pale - muddy),
        "orange": vivid * band["orange"] * (1 - dull),
        "yellow": vivid * band["yellow"],
        "green": vivid * band["green"],
        "blue": vivid * band["blue"],
        "purple": vivid * band["purple"],
        "pink": vivid * (band["magenta"] + reddish * pale),
        "brown": vivid * (band["orange"] * dull + reddish * muddy),
    }
    return torch.stack([shares[colour] for colour in COLOURS], -1)
