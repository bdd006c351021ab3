"""OWL-ViT and OWLv2, of any size."""

import numpy as np
import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer

from grounding.errors import InputError
from grounding.extractors.hub import ModelFiles, fetch
from grounding.extractors.identity import ModelIdentity
from grounding.extractors.layers import TowerShape
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.owlvit.network import DetectorNetwork
from grounding.extractors.owlvit.tokenizer import published_tokenizer, tokenizer_in
from grounding.extractors.owlvit.towers import TEXT_TOKENS, ImageTower, TextTower, load_towers
from grounding.extractors.pretrained import Detector, read_config, read_weights, require_setting
from grounding.kinds import NAMES_OF_KIND

MODEL_TYPES = ("owlvit", "owlv2")


def load_default(*, regions: int) -> Detector:
    """It needs no transformers, since the towers' default sizes are its own."""
    image, text = ImageTower(), TextTower()
    load_towers(image, text, load_file(fetch(DETECTOR, "model.safetensors")))
    return _detector(DETECTOR, image, text, published_tokenizer(), regions)


def load(files: ModelFiles, *, regions: int) -> Detector:
    config = read_config(files)
    seeing, reading = config.vision_config, config.text_config
    for tower in (seeing, reading):
        require_setting(files, tower, hidden_act="quick_gelu", layer_norm_eps=1e-5)
    require_setting(files, reading, max_position_embeddings=TEXT_TOKENS)
    shapes = [TowerShape.of(tower, reading.hidden_size) for tower in (seeing, reading)]
    grid = seeing.image_size // seeing.patch_size
    image = ImageTower(shapes[0], patch_px=seeing.patch_size, grid=grid)
    if image.fewest_patches < regions:
        raise InputError(f"{files.name} has only {grid}² patches, too few for {regions} regions.")
    text = TextTower(shapes[1], vocabulary=reading.vocab_size)
    load_towers(image, text, read_weights(files))
    identity = files.identity(DETECTOR.version)
    return _detector(identity, image, text, tokenizer_in(files.folder), regions)


def _detector(
    identity: ModelIdentity, image: ImageTower, text: TextTower, tokenizer: Tokenizer, regions: int
) -> Detector:
    names = []
    for kind in NAMES_OF_KIND.values():
        encodings = tokenizer.encode_batch([f"a photo of a {name}" for name in kind])
        with torch.no_grad():
            names.append(text(torch.from_numpy(np.array([e.ids for e in encodings]))))
    network = DetectorNetwork(image, names, regions=regions).eval()
    return Detector(identity, network, names[0].shape[1], text, tokenizer)
