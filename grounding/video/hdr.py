"""HDR pictures brought down to ordinary ones. Read as they are, they look grey and washed out."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

_PQ, _HLG = 16, 18  # FFmpeg's numbers for SMPTE 2084 and ARIB B67
TRANSFERS = (_PQ, _HLG)
_WHITE_NITS = 203.0  # what paper white is graded at
_KNEE = 0.7
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(pixels: NDArray[Any], transfer: int) -> NDArray[np.uint8]:
    """From 16-bit BT.2020 RGB."""
    light = np.maximum(_light(transfer)[pixels >> 4] @ _BT2020_TO_BT709.T, 0)
    peak = np.maximum(light.max(-1, keepdims=True), _KNEE)
    light *= (_KNEE + (1 - _KNEE) * np.tanh((peak - _KNEE) / (1 - _KNEE))) / peak
    return (255 * light ** (1 / 2.4) + 0.5).astype(np.uint8)


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """For each 12-bit code, the light shown, where 1 is paper white."""
    signal = np.linspace(0, 1, 4096)
    if transfer == _PQ:
        power = signal ** (1 / 78.84375)
        nits = 1e4 * (np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)) ** (
            1 / 0.1593017578125
        )
    else:
        scene = np.where(
            signal <= 0.5,
            signal**2 / 3,
            (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12,
        )
        nits = 1000 * scene**1.2
    return (nits / _WHITE_NITS).astype(np.float32)
