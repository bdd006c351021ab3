"""Faster R-CNN, by torchvision's name for it or from a file of its weights."""

import hashlib
import pickle
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch
import torchvision
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor
from torchvision.models import detection

from grounding.errors import DownloadError, InputError
from grounding.extractors.class_network import ClassNetwork
from grounding.extractors.faster_rcnn.network import PROPOSALS, RcnnGuesser
from grounding.extractors.identity import ModelIdentity
from grounding.extractors.pretrained import Detector
from grounding.io.storage import Location
from grounding.io.tables import read_lines

_VERSION = 1
_CLASS_WEIGHTS = "roi_heads.box_predictor.cls_score.weight"
_COCO = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"]


def _with_resnet101(**options: Any) -> Any:
    """The paper's backbone."""
    backbone = detection.backbone_utils.resnet_fpn_backbone(backbone_name="resnet101", weights=None)
    return detection.FasterRCNN(backbone, **options)


_NAMES = ("fasterrcnn_resnet50_fpn", "fasterrcnn_resnet50_fpn_v2")
_BUILDERS: tuple[Callable[..., Any], ...] = (
    *(partial(torchvision.models.get_model, name, weights_backbone=None) for name in _NAMES),
    _with_resnet101,
)


def load(name: str, *, regions: int) -> Detector:
    file = Path(name).expanduser()
    weights = _read(file) if file.is_file() else _published(name)
    if not isinstance(weights, Mapping) or _CLASS_WEIGHTS not in weights:
        raise InputError(f"{name} does not hold the state dict of a Faster R-CNN of torchvision.")
    count, looks = weights[_CLASS_WEIGHTS].shape
    names = {n: text for n, text in enumerate(_class_names(file, count), 1) if text != "N/A"}
    classes, guesser = tuple(names.values()), RcnnGuesser(_model(name, weights, count), list(names))
    network = ClassNetwork(guesser, classes, regions=regions, looks=looks).eval()
    content = save({k: v.contiguous() for k, v in weights.items()}) + repr(classes).encode()
    identity = ModelIdentity(
        name=file.name, revision=hashlib.sha256(content).hexdigest(), version=_VERSION
    )
    return Detector(identity, network, network.width, classes=classes, takes_batches=False)


def _read(file: Path) -> Any:
    try:
        if file.suffix == ".safetensors":
            return load_file(file)
        return torch.load(file, "cpu", weights_only=True)  # it refuses all but tensors
    except (pickle.UnpicklingError, RuntimeError, EOFError, SafetensorError) as error:
        raise InputError(
            f"{file} is not a file of plain tensors, and nothing else is loaded. Save the model's "
            "state dict as .safetensors."
        ) from error


def _published(name: str) -> Any:
    if name not in _NAMES:
        raise InputError(f"{name} is not a file of weights, nor one of {' and '.join(_NAMES)}.")
    try:
        published = torchvision.models.get_model_weights(name).DEFAULT
        return published.get_state_dict(check_hash=True, weights_only=True)
    except OSError as error:
        raise DownloadError(f"cannot download {name} ({error}). Give a file of it.") from error


def _class_names(file: Path, count: int) -> list[str]:
    """Without the background's."""
    listed = file.with_suffix(".txt")
    if listed.is_file():
        names = [line.strip() for _, line in read_lines(Location.parse(listed))]
    else:
        names = _COCO[1:]
    if len(names) != count - 1:
        raise InputError(
            f"{file.name} has {count - 1} classes besides the background. Name them in {listed}, "
            "one a line."
        )
    return list(names)


def _model(name: str, weights: Mapping[str, Tensor], count: int) -> Any:
    for build in _BUILDERS:
        with suppress(RuntimeError):  # the weights are another's
            model = build(num_classes=count, rpn_post_nms_top_n_test=PROPOSALS)
            model.load_state_dict(weights)
            return model.eval()
    raise InputError(
        f"{name} is a Faster R-CNN on another backbone than ResNet-50 or 101 with FPN."
    )
