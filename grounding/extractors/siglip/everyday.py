"""The embeddings of some two hundred everyday captions, which a sentence is measured against.

Some pictures match most texts well, and others none.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from grounding.regions import quantise, unit_vectors

EVERYDAY_FILE = Path(__file__).parents[2] / "data" / "everyday.npy"  # the default model's


def embed_everyday(encode: Callable[[Sequence[str]], NDArray[np.float32]]) -> NDArray[np.int8]:
    """The captions are model-written, and none is taken from a labelled set."""
    texts = EVERYDAY_FILE.with_suffix(".txt").read_text().splitlines()
    return quantise(encode([f"{text}." for text in texts]))


def everyday_views(file: Path) -> NDArray[np.float32]:
    """[texts, D], unit length."""
    return unit_vectors(np.load(file)).astype(np.float32)
