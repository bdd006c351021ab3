"""From a model's name to the family that loads it. A family is a folder with a `pretrained`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from grounding.errors import InputError
from grounding.extractors.detr import pretrained as detr
from grounding.extractors.hub import open_model
from grounding.extractors.owlvit import pretrained as owlvit
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.pretrained import Detector, ViewModel
from grounding.extractors.siglip import pretrained as siglip
from grounding.extractors.siglip.identity import VIEW_MODEL
from grounding.extras import require_extra


def load_detector(name: str, *, regions: int) -> Detector:
    if name == DETECTOR.name:
        return owlvit.load_default(regions=regions)
    if name.startswith("fasterrcnn_") or Path(name).expanduser().is_file():
        require_extra("models", f"exporting {name}")
        from grounding.extractors.faster_rcnn import pretrained as faster_rcnn

        return faster_rcnn.load(name, regions=regions)
    files = open_model(name)
    for family in (owlvit, detr):
        if files.model_type in family.MODEL_TYPES:
            with _loading(name):
                return family.load(files, regions=regions)
    raise files.unsupported("the detector", "OWL-ViT, OWLv2, or one of fixed classes such as DETR")


def load_view_model(name: str) -> ViewModel:
    if name == VIEW_MODEL.name:
        return siglip.load_default()
    files = open_model(name)
    if files.model_type not in siglip.MODEL_TYPES:
        raise files.unsupported("the view model", "SigLIP or SigLIP 2 at a fixed resolution")
    with _loading(name):
        return siglip.load(files)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise InputError(f"the model {name} lacks the weight {error}.") from error
    except (OSError, RuntimeError, ValueError, SafetensorError) as error:
        raise InputError(f"cannot load the model {name}: {error}") from error
