"""The embed stage, and the text encoder that matches it, on any engine."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from grounding.engines.base import Arrays, Engine
from grounding.extractors.siglip.pictures import ViewBatch
from grounding.regions import Views, quantise

SENTENCE_TEXTS = 8  # in one call


@dataclass(frozen=True, slots=True)
class Viewer:
    engine: Engine
    side_px: int  # of the square pictures that it takes


def view_inputs(batch: ViewBatch) -> Arrays:
    return {"pictures": batch.pictures, "boxes_xyxy": batch.picture_boxes}


def embed(engine: Engine, batch: ViewBatch) -> Views:
    outputs = engine.run(view_inputs(batch))
    slots = np.arange(batch.region_rows.shape[1])
    return Views(
        times_s=batch.times_s,
        covers_s=batch.covers_s,
        boxes_xyxy=batch.picture_boxes[batch.frame_rows],
        frames=quantise(outputs["frame_views"][batch.frame_rows]),
        regions=quantise(outputs["region_views"][batch.region_rows, slots]),
    )


class ViewTextEncoder:
    def __init__(self, engine: Engine, tokenizer: Path, token_table: Path) -> None:
        self._engine, self._tokenizer = engine, Tokenizer.from_file(str(tokenizer))
        assert self._tokenizer.padding is not None
        self._tokenizer.enable_truncation(self._tokenizer.padding["length"])
        self._table = np.load(token_table, mmap_mode="r")  # only the rows in use are ever read

    def __call__(self, texts: Sequence[str]) -> NDArray[np.float32]:
        ids = np.array([encoding.ids for encoding in self._tokenizer.encode_batch(list(texts))])
        parts = [
            self._engine.run({"token_vectors": self._table[rows].astype(np.float32)})
            for rows in np.split(ids, range(SENTENCE_TEXTS, len(ids), SENTENCE_TEXTS))
        ]
        return np.concatenate([part["sentence_views"] for part in parts])
