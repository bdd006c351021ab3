"""The published detector, fetched from the model hub or its cache, as PyTorch modules."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file
from tokenizers import Tokenizer

from grounding.detectors.owlvit.identity import DETECTOR
from grounding.detectors.owlvit.network import DetectorNetwork
from grounding.detectors.owlvit.tokenizer import build_tokenizer
from grounding.detectors.owlvit.towers import TextTower, load_towers
from grounding.errors import DownloadError
from grounding.regions.kinds import NAMES_OF_KIND


@dataclass(frozen=True, slots=True)
class Pretrained:
    detector: DetectorNetwork
    text: TextTower
    tokenizer: Tokenizer


def load_pretrained(*, regions: int) -> Pretrained:
    image, text = load_towers(load_file(fetch("model.safetensors")))
    tokenizer = build_tokenizer(fetch("vocab.json"), fetch("merges.txt"))
    names = []
    for kind in NAMES_OF_KIND.values():
        encodings = tokenizer.encode_batch([f"a photo of a {name}" for name in kind])
        with torch.no_grad():
            names.append(text(torch.from_numpy(np.array([e.ids for e in encodings]))))
    return Pretrained(DetectorNetwork(image, names, regions=regions).eval(), text, tokenizer)


def fetch(name: str) -> Path:
    """One of the published files. The hub is contacted only if its cache lacks the file."""
    cached = try_to_load_from_cache(DETECTOR.name, name, revision=DETECTOR.revision)
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(DETECTOR.name, name, revision=DETECTOR.revision))
    except Exception as error:  # the hub's client raises its own errors and its HTTP library's
        raise DownloadError(
            f"cannot download {name} of {DETECTOR.name} from the model hub ({error}). With no "
            "network, run `grounding export -o BUNDLE` elsewhere and pass `--model BUNDLE`."
        ) from error
