import numpy as np
import pytest
import torch
from PIL import Image

from grounding.bundles.texts import load_text_encoders
from grounding.extractors.colours import colour_shares
from grounding.extractors.hub import fetch
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.geometry import pairwise_iou
from grounding.language.lexicon import COLOURS
from tests.footage import real_frames


def test_exported_detector_and_text_encoder_agree_with_transformers(bundle, fp32_models):
    from transformers import AutoProcessor, OwlViTForObjectDetection

    folder = fetch(DETECTOR, "config.json").parent
    picture = Image.fromarray(real_frames()[120]).resize((768, 768))
    texts = ["a bicycle", "A man's T-shirt, No. 42", "café " * 12]
    inputs = AutoProcessor.from_pretrained(folder)(
        text=[texts], images=picture, return_tensors="pt", truncation=True
    )
    with torch.no_grad():
        theirs = OwlViTForObjectDetection.from_pretrained(folder)(**inputs)
    ours = fp32_models.detector.run(
        {"frames": np.array(picture)[None], "sizes_px": np.float32([[768, 768]])}
    )

    middle, size = np.split(theirs.pred_boxes[0].numpy(), 2, -1)
    boxes = np.concatenate([middle - size / 2, middle + size / 2], -1).clip(0, 1)
    np.testing.assert_allclose(ours["candidate_boxes"][0], boxes, atol=1e-3)
    chosen = np.abs(ours["boxes_xyxy"][0, :, None] - ours["candidate_boxes"][0]).sum(-1).argmin(1)
    dots = ours["embeddings"][0] @ load_text_encoders(bundle).phrases(texts).T
    logits = (dots + ours["shift"][0, :, None]) * ours["scale"][0, :, None]
    np.testing.assert_allclose(logits, theirs.logits[0, chosen], atol=2e-3)


def test_each_frame_has_twenty_distinct_regions_within_the_picture(bikes_regions):
    boxes = bikes_regions.boxes_xyxy
    assert boxes.shape[1:] == (20, 4)
    assert 0 <= boxes.min() <= boxes.max() <= 1
    assert (pairwise_iou(boxes, boxes) * (1 - np.eye(20))).max() < 0.66


@pytest.mark.parametrize(
    ("name", "rgb"),
    [
        ("black", (15, 15, 20)),
        ("grey", (120, 120, 125)),
        ("white", (240, 240, 235)),
        ("red", (190, 20, 30)),
        ("orange", (245, 130, 20)),
        ("yellow", (235, 220, 40)),
        ("green", (40, 140, 60)),
        ("blue", (30, 70, 180)),
        ("purple", (120, 40, 160)),
        ("pink", (250, 160, 190)),
        ("brown", (105, 70, 45)),
    ],
)
def test_a_painted_shirt_is_given_its_colours_name(name, rgb):
    pixels = torch.full((1, 3, 256, 256), 128.0)
    pixels[..., 40:110, 60:140] = torch.tensor(rgb).view(3, 1, 1)
    torso = colour_shares(pixels, torch.tensor([[[60.0, 10, 140, 210]]]))[0, 0, 2]
    assert COLOURS[torso.argmax()] == name
    assert float(torso.sum()) == pytest.approx(1, abs=1e-3)
