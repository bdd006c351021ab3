"""The published SigLIP 2, fetched from the model hub or its cache, as PyTorch modules."""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file

from grounding.extractors.hub import fetch
from grounding.extractors.siglip.identity import TOKEN_TABLE_TENSOR, VIEW_MODEL
from grounding.extractors.siglip.towers import SentenceTower, ViewTower, load_towers


@dataclass(frozen=True, slots=True)
class Siglip:
    views: ViewTower
    sentences: SentenceTower
    token_table: torch.Tensor  # [256,000, W]
    tokenizer: Path


def load_siglip() -> Siglip:
    published = load_file(fetch(VIEW_MODEL, "model.safetensors"))
    table = published[TOKEN_TABLE_TENSOR]
    return Siglip(*load_towers(published), table, fetch(VIEW_MODEL, "tokenizer.json"))
