import numpy as np
import torch
from PIL import Image

from grounding.bundles.texts import load_text_encoders
from grounding.extractors.hub import fetch
from grounding.extractors.siglip.identity import LOGIT_SCALE, VIEW_MODEL
from grounding.extractors.siglip.pictures import view_batch
from grounding.video.values import Sampling
from tests.footage import real_frames, sample


def test_the_exported_towers_agree_with_transformers(bundle, fp32_models):
    from transformers import AutoModel, AutoProcessor

    folder = fetch(VIEW_MODEL, "config.json").parent
    picture = Image.fromarray(real_frames()[120])
    texts = ["a man riding a bicycle.", "ein fahrrad.", "猫.", "word " * 80]
    inputs = AutoProcessor.from_pretrained(folder)(
        text=texts,
        images=picture,
        padding="max_length",
        max_length=64,
        truncation=True,
        return_tensors="pt",
    )
    model, mask = AutoModel.from_pretrained(folder), torch.zeros(14, 14, dtype=torch.bool)
    mask[:, 7:11] = True
    with torch.no_grad():
        theirs = model(**inputs)
        inside = model.vision_model.head(
            theirs.vision_model_output.last_hidden_state[:, mask.ravel()]
        )
    square = np.array(picture.resize((224, 224), Image.Resampling.BILINEAR))
    ours = fp32_models.viewer.engine.run(
        {"pictures": square[None], "boxes_xyxy": np.float32([[[0.5, 0, 11 / 14, 1]] * 20])}
    )

    logits = LOGIT_SCALE.logits(load_text_encoders(bundle).views(texts) @ ours["frame_views"][0])
    np.testing.assert_allclose(logits, theirs.logits_per_image[0], atol=0.05)
    np.testing.assert_allclose(ours["region_views"][0, 0], inside[0] / inside.norm(), atol=2e-3)


def test_views_tile_the_video_and_never_cross_a_cut(bikes, bikes_regions):
    sampling, chunks, done = Sampling(240, 2), sample(bikes, 240, 2)[0], 0
    covers_s = []
    for chunk in chunks:
        regions, done = bikes_regions[done : done + len(chunk.times_s)], done + len(chunk.times_s)
        covers_s += view_batch(chunk, regions, sampling, 224).covers_s.tolist()
    starts_s, ends_s = np.transpose(covers_s)
    assert (starts_s[0], ends_s[-1], starts_s[1:].tolist()) == (0, 10, ends_s[:-1].tolist())
    assert {30, 76, 137, 187} <= set(np.rint(25 * starts_s))
    assert 8 <= len(covers_s) <= 12
