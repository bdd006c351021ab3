"""Each family's exported graph, held to its own library's outputs on a small seeded model."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from torch.nn import functional

from grounding.bundles.recipe import CPU_FP32
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.errors import InputError
from grounding.extractors.class_network import ABSENT_LOGIT, CLEAR_LOGIT
from grounding.extractors.classes import ClassEncoder
from grounding.extractors.families import load_detector, load_view_model
from grounding.extractors.owlvit.phrases import PhraseEncoder
from grounding.extractors.siglip.embedding import ViewTextEncoder
from grounding.kinds import KINDS
from grounding.stgrn.config import ModelConfig
from grounding.training.export.graphs import export_graph
from grounding.training.export.own_models import OwnModels
from tests.extractors import seeded
from tests.footage import real_frames

TEXTS = ["a bicycle", "A man's  T-shirt, in the street.", "word " * 40]


def exported(own, folder):
    for name, module in own.modules().items():
        export_graph(name, module, ModelConfig(), CPU_FP32, folder / f"{name}.onnx", own.sizes)
    return {name: OnnxCpu(folder / f"{name}.onnx") for name in own.modules()}


def picture(width, height):
    return np.array(Image.fromarray(real_frames()[120]).resize((width, height)))


def detected(engine, pixels):
    found = engine.run({"frames": pixels[None], "sizes_px": np.float32([pixels.shape[1::-1]])})
    return {name: values[0] for name, values in found.items()}


def logits_of(found, texts):
    return (found["embeddings"] @ texts.T + found["shift"][:, None]) * found["scale"][:, None]


def corners(boxes):
    middle, size = np.split(boxes.numpy(), 2, -1)
    return np.concatenate([middle - size / 2, middle + size / 2], -1).clip(0, 1)


def assert_among(found, logits, boxes, expected_logits):
    """Each region must be one of the library's, with its box and its logits."""
    ours, theirs = np.hstack([found["boxes_xyxy"], logits]), np.hstack([boxes, expected_logits])
    assert np.abs(ours[:, None] - theirs).max(-1).min(1).max() < 2e-3
    assert np.ptp(ours, axis=0).min() > 0.01, "regions that are all alike would show nothing"


def as_input(pixels, size, mean, std):
    scaled = torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255
    scaled = functional.interpolate(scaled, size, mode="bilinear")
    return (scaled - torch.tensor(mean).view(-1, 1, 1)) / torch.tensor(std).view(-1, 1, 1)


@pytest.mark.parametrize(
    ("family", "side_px", "patch_px"), [("Owlv2", 240, 8), ("OwlViT", 420, 14), ("OwlViT", 96, 16)]
)
def test_an_owl_of_any_size_gives_transformers_boxes_and_logits(
    family, side_px, patch_px, tmp_path
):
    model = seeded.owl(tmp_path / "model", family, side_px, patch_px)
    detector = load_detector(str(tmp_path / "model"), regions=20)
    engines, pixels = exported(OwnModels(detector, None), tmp_path), picture(768, 768)
    detector.tokenizer.save(str(tmp_path / "tokenizer.json"))
    texts = PhraseEncoder(engines["text"], tmp_path / "tokenizer.json")(TEXTS)

    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path / "model")
    ids = tokenizer(
        TEXTS, padding="max_length", max_length=16, truncation=True, return_tensors="pt"
    )
    usual = transformers.OwlViTImageProcessor()
    with torch.no_grad():
        theirs = model(
            **ids, pixel_values=as_input(pixels, (side_px,) * 2, usual.image_mean, usual.image_std)
        )
    found = detected(engines["detector"], pixels)
    assert_among(found, logits_of(found, texts), corners(theirs.pred_boxes[0]), theirs.logits[0])
    wide = detected(engines["detector"], picture(640, 352))["candidate_boxes"]
    assert wide[:, :2].max(0).min() > 0.7, "the patches must reach across any frame"


def test_a_siglip_of_any_size_gives_transformers_logits(tmp_path):
    model = seeded.siglip(tmp_path / "model")
    views = load_view_model(str(tmp_path / "model"))
    engines, pixels = exported(OwnModels(None, views), tmp_path), picture(100, 100)
    (tmp_path / "tokenizer.json").write_bytes(views.tokenizer)
    np.save(tmp_path / "table.npy", views.token_table.numpy())
    encode = ViewTextEncoder(
        engines["sentences"], tmp_path / "tokenizer.json", tmp_path / "table.npy"
    )
    boxes = np.float32([[[0, 0, 1, 1]] * 20])
    ours = engines["views"].run({"pictures": pixels[None], "boxes_xyxy": boxes})

    tokenizer = transformers.SiglipTokenizer.from_pretrained(tmp_path / "model")
    ids = tokenizer(
        TEXTS, padding="max_length", max_length=24, truncation=True, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = model(ids["input_ids"], as_input(pixels, (100, 100), [0.5], [0.5]))
    for view in (ours["frame_views"][0], ours["region_views"][0, 0]):
        logits = views.scale.logits(encode(TEXTS) @ view)
        np.testing.assert_allclose(logits, theirs.logits_per_image[0], atol=2e-3)


@pytest.mark.parametrize("family", ["Detr", "RTDetr"])
def test_a_detector_of_fixed_classes_gives_transformers_boxes_and_probabilities(family, tmp_path):
    model = seeded.detr(tmp_path / "model", family)
    detector = load_detector(str(tmp_path / "model"), regions=20)
    pixels = picture(640, 384)
    found = detected(exported(OwnModels(detector, None), tmp_path)["detector"], pixels)
    texts = ClassEncoder(detector.classes, detector.width)(["a woman", "forklift", "a red helmet"])

    if family == "Detr":
        usual = transformers.DetrImageProcessor()
        inputs = as_input(pixels, (384, 640), usual.image_mean, usual.image_std)
    else:
        inputs = as_input(pixels, (640, 640), [0], [1])
    with torch.no_grad():
        theirs = model(inputs)
    chances = (
        theirs.logits[0].softmax(-1) if family == "Detr" else theirs.logits[0].sigmoid().sqrt()
    )
    expected = ABSENT_LOGIT + (CLEAR_LOGIT - ABSENT_LOGIT) * chances[:, [0, 2, 3]]
    assert_among(found, logits_of(found, texts), corners(theirs.pred_boxes[0]), expected)
    kinds = [KINDS.index(kind) for kind in ("person", "vehicle", "worn")]
    np.testing.assert_allclose(found["kinds"][:, kinds], logits_of(found, texts), atol=1e-4)


@pytest.mark.slow
def test_faster_rcnn_gives_torchvisions_boxes_and_probabilities(tmp_path):
    model = seeded.faster_rcnn(tmp_path / "weights.pth")
    detector, pixels = load_detector(str(tmp_path / "weights.pth"), regions=20), picture(448, 256)
    found = detected(exported(OwnModels(detector, None), tmp_path)["detector"], pixels)
    logits = logits_of(found, ClassEncoder(detector.classes, detector.width)(["man", "forklift"]))

    model.transform.min_size, model.roi_heads.detections_per_img = (256,), 200
    with torch.no_grad():
        (theirs,) = model([torch.from_numpy(pixels).permute(2, 0, 1) / 255])
    expected = ABSENT_LOGIT + (CLEAR_LOGIT - ABSENT_LOGIT) * theirs["scores"][:, None]
    boxes = theirs["boxes"].numpy() / ([448, 256] * 2)
    assert_among(found, logits.max(1, keepdims=True), boxes, expected)


@pytest.mark.parametrize(
    ("noun", "named"),
    [
        ("a photo of a dog", ["dog"]),
        ("a photo of the small hot dog", ["hot dog"]),
        ("phone", ["cell phone"]),
        ("tall woman in red hat", ["person"]),
        ("wheelchair", ["any"]),
    ],
)
def test_a_noun_takes_the_class_that_names_it(noun, named):
    classes = ["person", "dog", "hot dog", "cell phone", "chair", "hat"]
    (vector,) = ClassEncoder(classes, 8)([noun])
    assert [[*classes, "any"][n] for n in np.flatnonzero(vector)] == named


class Payload:
    def __init__(self, file):
        self.file = file

    def __reduce__(self):
        return Path.touch, (self.file,)


def test_other_models_remote_code_and_pickles_are_refused_by_name(tmp_path):
    seeded.detr(good := tmp_path / "good")
    ran = tmp_path / "ran"
    custom = {"model_type": "my_yolo", "auto_map": {"AutoConfig": "code.Config"}}
    (seeded.with_config(good, tmp_path / "custom", **custom) / "code.py").write_text(
        f"open({str(ran)!r}, 'w')"
    )
    pickled = seeded.with_config(good, tmp_path / "pickled")
    (pickled / "model.safetensors").unlink()
    for file in (pickled / "pytorch_model.bin", tmp_path / "weights.pth"):
        file.write_bytes(pickle.dumps(Payload(ran), 2))
    seeded.with_config(good, tmp_path / "deeper", decoder_layers=2)
    for name, words in {
        "custom": 'custom is a "my_yolo" model',
        "pickled": "pickled has no .safetensors",
        "weights.pth": "weights.pth is not a file of plain tensors",
        "deeper": "deeper lacks the weight",
    }.items():
        with pytest.raises(InputError, match=words):
            load_detector(str(tmp_path / name), regions=20)
    with pytest.raises(InputError, match='"detr" model, which cannot be the view model'):
        load_view_model(str(good))
    assert not ran.exists()
