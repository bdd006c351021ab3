"""Such a detector, by transformers' own modules."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from grounding.errors import InputError
from grounding.extractors.class_network import ClassNetwork, Guesses
from grounding.extractors.hub import ModelFiles
from grounding.extractors.pretrained import Detector, read_config

MODEL_TYPES = tuple(
    """conditional_detr d_fine dab-detr deformable_detr deimv2 detr lw_detr rf_detr rt_detr
    rt_detr_v2 table-transformer yolos""".split()
)
_VERSION = 1
_NO_CLASS = "N/A"  # fills the gaps in COCO's numbering


class TransformersGuesser(nn.Module):
    mean: Tensor
    std: Tensor
    used: Tensor

    def __init__(self, model: Any, processor: Any, used: list[int]) -> None:
        """A model of one input size gets that. Any other gets the frames at the preset's size."""
        super().__init__()
        self.model, self._labels, size = model, model.config.num_labels, dict(processor.size)
        self._size_px = (size["height"], size["width"]) if size.get("height") else None
        scale = 1 / processor.rescale_factor if processor.do_rescale else 1
        spread = (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        for name, values in zip(("mean", "std"), spread, strict=True):
            self.register_buffer(name, scale * torch.tensor(values).float().view(-1, 1, 1))
        self.register_buffer("used", torch.tensor(used))

    def forward(self, pixels: Tensor) -> Guesses:
        unit = pixels.new_ones(1)
        sides_px = torch.cat([unit * pixels.shape[3], unit * pixels.shape[2]])
        if self._size_px:
            pixels = functional.interpolate(pixels, self._size_px, mode="bilinear")
        found = self.model(pixel_values=(pixels - self.mean) / self.std)
        if int(found.logits.shape[-1]) > self._labels:  # the last stands for no object
            probabilities = found.logits.softmax(-1)
        else:  # a focal loss leaves even a clear thing's probability low
            probabilities = found.logits.sigmoid().sqrt()
        middle, half = (
            found.pred_boxes[..., :2] * sides_px,
            found.pred_boxes[..., 2:] * sides_px / 2,
        )
        boxes_px = torch.cat([middle - half, middle + half], -1)
        return Guesses(boxes_px, probabilities.index_select(-1, self.used))


def load(files: ModelFiles, *, regions: int) -> Detector:
    config = read_config(files)
    import transformers

    folder = files.download()
    processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
    model, loading = transformers.AutoModelForObjectDetection.from_pretrained(
        folder,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
        attn_implementation="eager",
        output_loading_info=True,
    )
    if missing := sorted(loading["missing_keys"]):  # transformers would leave them random
        raise KeyError(missing[0])
    guesses = getattr(config, "num_queries", None) or config.num_detection_tokens
    if guesses < regions:
        raise InputError(f"{files.name} gives only {guesses} boxes, too few for {regions} regions.")
    names = {int(n): name for n, name in sorted(config.id2label.items()) if name != _NO_CLASS}
    classes, guesser = tuple(names.values()), TransformersGuesser(model, processor, list(names))
    network = ClassNetwork(guesser, classes, regions=regions).eval()
    return Detector(files.identity(_VERSION), network, network.width, classes=classes)
