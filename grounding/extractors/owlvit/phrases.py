"""OWL-ViT's text encoder, on any engine."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from grounding.engines.base import Engine

TEXT_BATCH = 64


class PhraseEncoder:
    def __init__(self, engine: Engine, tokenizer: Path) -> None:
        self._engine, self._tokenizer = engine, Tokenizer.from_file(str(tokenizer))

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        # Texts of like length share a batch, since padding costs as much as words.
        order = np.argsort([len(text) for text in texts], kind="stable")
        parts = []
        for first in range(0, len(texts), TEXT_BATCH):
            batch = [texts[index] for index in order[first : first + TEXT_BATCH]]
            ids = np.array([e.ids for e in self._tokenizer.encode_batch(batch)], np.int64)
            parts.append(self._engine.run({"token_ids": ids})["embeddings"])
        return np.asarray(np.concatenate(parts)[np.argsort(order)], np.float32)
