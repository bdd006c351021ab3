"""The embeddings of some two hundred everyday captions, which a sentence is measured against.

Some pictures match most texts well, and others none. `benchmarks.default_model` writes the file.
"""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grounding.regions import unit_vectors

EVERYDAY_FILE = Path(__file__).parents[2] / "data" / "everyday.npy"


@cache
def everyday_views() -> NDArray[np.float32]:
    """[texts, D], unit length."""
    return unit_vectors(np.load(EVERYDAY_FILE)).astype(np.float32)
