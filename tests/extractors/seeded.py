"""Small models with seeded weights, saved as transformers and torchvision save them."""

import io
import json
import shutil

import torch
import transformers

from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.identity import DETECTOR

TOWER = {"num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 40}
CLASSES = {0: "person", 1: "N/A", 2: "forklift", 3: "safety_helmet"}


def _saved(kind, config, folder, spread=0.1):
    """transformers' own first weights are so small that every box and logit would be alike."""
    torch.manual_seed(0)
    model = kind(config).eval()
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if weight.ndim > 1 and "backbone" not in name:
                weight.normal_(0, 15 * spread if "query_position" in name else spread)
    model.save_pretrained(folder)
    return model


def owl(folder, family="Owlv2", image_size=240, patch_size=8):
    config = getattr(transformers, f"{family}Config")(
        text_config=TOWER | {"hidden_size": 16},
        vision_config=TOWER
        | {"hidden_size": 24, "image_size": image_size, "patch_size": patch_size},
        projection_dim=16,
    )
    model = _saved(getattr(transformers, f"{family}ForObjectDetection"), config, folder)
    transformers.CLIPTokenizer.from_pretrained(
        fetch(DETECTOR, "config.json").parent
    ).save_pretrained(folder)
    return model


def siglip(folder, image_size=100, patch_size=14):
    """With the first SigLIP's kind of tokenizer."""
    import sentencepiece

    from grounding.extractors.siglip.everyday import EVERYDAY_FILE

    lines = EVERYDAY_FILE.with_suffix(".txt").read_text().splitlines()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=(data := io.BytesIO()), vocab_size=200
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "pieces").write_bytes(data.getvalue())
    transformers.SiglipTokenizer(str(folder / "pieces")).save_pretrained(folder)
    tower = TOWER | {"hidden_size": 16}
    config = transformers.SiglipConfig(
        text_config=tower | {"vocab_size": 200, "max_position_embeddings": 24},
        vision_config=tower | {"image_size": image_size, "patch_size": patch_size},
    )
    model = _saved(transformers.SiglipModel, config, folder, 0.3)
    model.logit_scale.data.fill_(2.5), model.logit_bias.data.fill_(-7)
    model.save_pretrained(folder)
    return model


def detr(folder, family="Detr"):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1] * 4}
    shared = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "num_queries": 24}
    shared |= {"encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "id2label": CLASSES}
    if family == "Detr":
        backbone = transformers.ResNetConfig(**sizes, out_features=["stage4"])
    else:
        backbone = transformers.RTDetrResNetConfig(**sizes, out_indices=[2, 3, 4])
        shared |= {"encoder_in_channels": [8, 16, 16], "decoder_in_channels": [32] * 3}
        shared |= {"encoder_hidden_dim": 32}
    config = getattr(transformers, f"{family}Config")(backbone_config=backbone, **shared)
    getattr(transformers, f"{family}ImageProcessor")().save_pretrained(folder)
    return _saved(getattr(transformers, f"{family}ForObjectDetection"), config, folder, 0.15)


def faster_rcnn(file):
    from torchvision.models.detection import fasterrcnn_resnet50_fpn

    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(
        weights_backbone=None, num_classes=3, rpn_post_nms_top_n_test=100, box_nms_thresh=1.0
    )
    with torch.no_grad():  # its norms must have seen something, or its features overflow
        for norm in (m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)):
            norm.momentum = 1.0
            norm.weight.fill_(0.5)
        model.backbone(torch.randn(2, 3, 128, 128))
        model.roi_heads.box_predictor.cls_score.weight.mul_(0.05)
    torch.save(model.state_dict(), file)
    file.with_suffix(".txt").write_text("person\nforklift\n")
    return model.eval()


def with_config(folder, copy, **changes):
    shutil.copytree(folder, copy)
    config = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(config | changes))
    return copy
