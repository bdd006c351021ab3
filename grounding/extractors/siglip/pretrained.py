"""SigLIP and SigLIP 2, of any size and any fixed resolution."""

import torch
from safetensors.torch import load_file

from grounding.extractors.hub import ModelFiles, fetch
from grounding.extractors.layers import TowerShape
from grounding.extractors.pretrained import ViewModel, read_config, read_weights, require_setting
from grounding.extractors.siglip import identity as default
from grounding.extractors.siglip.identity import TOKEN_TABLE_TENSOR, VIEW_MODEL
from grounding.extractors.siglip.tokenizer import padded_tokenizer
from grounding.extractors.siglip.towers import SentenceTower, ViewTower, load_towers
from grounding.regions import LogitScale

MODEL_TYPES = ("siglip",)  # "siglip2" stands for the kind whose resolution varies


def load_default() -> ViewModel:
    """It needs no transformers, since the towers' default sizes are its own."""
    published = load_file(fetch(VIEW_MODEL, "model.safetensors"))
    with torch.device("meta"):
        towers = ViewTower(), SentenceTower()
    load_towers(*towers, published)
    texts = published[TOKEN_TABLE_TENSOR], fetch(VIEW_MODEL, "tokenizer.json").read_bytes()
    return ViewModel(
        VIEW_MODEL, *towers, *texts, default.TOKENS, default.VIEW_PX, default.LOGIT_SCALE
    )


def load(files: ModelFiles) -> ViewModel:
    config = read_config(files)
    seeing, reading = config.vision_config, config.text_config
    for tower in (seeing, reading):
        require_setting(files, tower, hidden_act="gelu_pytorch_tanh", layer_norm_eps=1e-6)
    shapes = [TowerShape.of(tower, seeing.hidden_size) for tower in (seeing, reading)]
    side_px, tokens = seeing.image_size, reading.max_position_embeddings
    with torch.device("meta"):
        image = ViewTower(shapes[0], side_px=side_px, patch_px=seeing.patch_size)
        text = SentenceTower(shapes[1], tokens=tokens)
    load_towers(image, text, published := read_weights(files))
    return ViewModel(
        files.identity(VIEW_MODEL.version),
        image,
        text,
        published[TOKEN_TABLE_TENSOR],
        padded_tokenizer(files, tokens).to_str().encode(),
        tokens,
        side_px,
        LogitScale(published["logit_scale"].exp().item(), published["logit_bias"].item()),
    )
