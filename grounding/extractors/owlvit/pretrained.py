"""The published detector, fetched from the model hub or its cache, as PyTorch modules."""

from dataclasses import dataclass

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.owlvit.network import DetectorNetwork
from grounding.extractors.owlvit.tokenizer import published_tokenizer
from grounding.extractors.owlvit.towers import TextTower, load_towers
from grounding.kinds import NAMES_OF_KIND


@dataclass(frozen=True, slots=True)
class OwlVit:
    detector: DetectorNetwork
    text: TextTower
    tokenizer: Tokenizer


def load_owlvit(*, regions: int) -> OwlVit:
    image, text = load_towers(load_file(fetch(DETECTOR, "model.safetensors")))
    tokenizer = published_tokenizer()
    names = []
    for kind in NAMES_OF_KIND.values():
        encodings = tokenizer.encode_batch([f"a photo of a {name}" for name in kind])
        with torch.no_grad():
            names.append(text(torch.from_numpy(np.array([e.ids for e in encodings]))))
    return OwlVit(DetectorNetwork(image, names, regions=regions).eval(), text, tokenizer)
