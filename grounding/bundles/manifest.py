"""A model bundle: a folder of ONNX graphs and tokenizers, with a manifest that describes them."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from grounding.engines.base import ShapeRange
from grounding.errors import InputError
from grounding.extractors.identity import ModelIdentity
from grounding.extractors.owlvit.identity import DETECTOR
from grounding.extractors.siglip.identity import LOGIT_SCALE, VIEW_MODEL
from grounding.io.files import has_sha256
from grounding.regions import LogitScale
from grounding.stgrn.config import ModelConfig, require_known_features
from grounding.video.values import SAMPLE_FPS

# Version 2 adds SigLIP 2, and version 3 score heads.
FORMAT_VERSION = 3
MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
VIEW_TOKENIZER, TOKEN_TABLE = "sentences-tokenizer.json", "sentences-tokens.npy"
EVERYDAY = "sentences-everyday.npy"  # only a bundle with another view model has its own
CHECKPOINT = "checkpoint.safetensors"
REFERENCE = "reference.safetensors"  # inputs and PyTorch's outputs, as "graph/in|out/name"
VIEWS_REFERENCE = "views-reference.safetensors"  # the part of those that completion adds

GraphName = Literal["detector", "text", "views", "sentences", "relations", "stgrn"]
Precision = Literal["fp32", "fp16", "int8-dynamic", "int8-static"]


class GraphParity(BaseModel):
    max_error: float  # against PyTorch FP32, over the smallest, usual and largest shapes
    size_bytes: int
    speed_up: float  # over PyTorch FP32 at the usual shape, where it was exported; 0 if unknown


class Parity(BaseModel):
    engine: str
    graphs: dict[GraphName, GraphParity]
    tube_iou: float  # the mean, against PyTorch FP32
    tubes: int


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    # A hash of all that decides the answers: detector, K, checkpoint and any calibration. Unlike
    # the files' hashes it is the same on every machine, so a job can resume on another.
    hash: str
    detector: ModelIdentity
    detector_hash: str  # a hash of all that decides the regions; it names the index's entries
    classes: tuple[str, ...] = ()  # of a detector that has a fixed list, and so no text graph
    region_width: int = 512  # of the detector's embeddings
    view_model: ModelIdentity
    view_scale: LogitScale = LOGIT_SCALE
    views_hash: str  # likewise for the views
    completed_from: str | None = None  # the `hash` that a version-1 bundle had without SigLIP 2
    regions: int  # K
    sample_fps: int = SAMPLE_FPS
    precision: Precision
    max_patches: int
    max_error: float  # the recipe's
    # The relative error that an engine may have in each output. Version 1 has none, and each of its
    # outputs gets the most that its precision allows.
    tolerances: dict[GraphName, dict[str, float]] = {}
    model: ModelConfig
    shapes: dict[GraphName, dict[str, ShapeRange]]
    calibration_frames: int = 0  # how many frames set the ranges of static INT8
    parity: Parity | None = None
    files: dict[str, str]  # name: SHA-256

    @property
    def has_default_models(self) -> bool:
        return (self.detector, self.view_model) == (DETECTOR, VIEW_MODEL)

    @property
    def view_px(self) -> int:
        return self.shapes["views"]["pictures"].usual[1]

    def for_workers(self) -> "Manifest":
        """Without the files that encode text: they are most of a bundle, and the driver's alone."""
        files = {n: h for n, h in self.files.items() if not n.startswith(("text", "sentences"))}
        return self.model_copy(update={"files": files})


@dataclass(frozen=True, slots=True)
class Bundle:
    folder: Path
    manifest: Manifest

    def graph(self, name: GraphName) -> Path:
        return self.folder / f"{name}.onnx"

    def max_batch(self, name: GraphName) -> int:
        return max(shape.largest[0] for shape in self.manifest.shapes[name].values())

    def damaged_files(self) -> list[str]:
        def is_damaged(name: str) -> bool:
            file = self.folder / name
            return not (file.is_file() and has_sha256(file, self.manifest.files[name]))

        with ThreadPoolExecutor() as threads:
            return list(compress(self.manifest.files, threads.map(is_damaged, self.manifest.files)))

    def verify(self) -> None:
        for name in self.damaged_files():
            state = "does not match its hash" if (self.folder / name).exists() else "is missing"
            raise InputError(
                f"the bundle {self.folder} is damaged: {name} {state}. Copy or export it again."
            )


def hash_of(*parts: object) -> str:
    return hashlib.sha256(" ".join(map(str, parts)).encode()).hexdigest()


def model_hashes(
    regions: int,
    models: tuple[ModelIdentity, ModelIdentity] = (DETECTOR, VIEW_MODEL),
    files: tuple[str, str] = ("", ""),
) -> tuple[str, str]:
    """A manifest's `detector_hash` and `views_hash`. Only static INT8 gives its files' hashes."""
    return hash_of(models[0], regions, files[0]), hash_of(models[1], files[1])


def read_manifest(data: bytes, where: str) -> Manifest:
    """Version 1 gets the hashes that it has once completed, though its files are still its own."""
    try:
        record = json.loads(data)
        version = record["format_version"]
        if version > FORMAT_VERSION:
            raise InputError(
                f"the bundle {where} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade grounding."
            )
        if version == 1 and "completed_from" not in record:
            _, views_hash = model_hashes(record["regions"])
            record |= {
                "hash": hash_of(record["hash"], views_hash),
                "completed_from": record["hash"],
                "view_model": VIEW_MODEL,
                "views_hash": views_hash,
            }
        manifest = Manifest.model_validate(record)
    except (ValidationError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"the bundle {where} is damaged: its {MANIFEST} cannot be read. Copy or export it "
            "again."
        ) from error
    if any(Path(name).name != name for name in manifest.files):
        raise InputError(f"the bundle {where} is damaged: it lists a file outside its folder.")
    for own, present in ((manifest.detector, DETECTOR), (manifest.view_model, VIEW_MODEL)):
        if own.name == present.name and own != present:
            raise InputError(
                f"the bundle {where} was made for the model {own}, and this release has "
                f"{present}. Export its checkpoint again."
            )
    require_known_features(manifest.model, f"the bundle {where}")
    return manifest


def open_bundle(folder: Path) -> Bundle:
    """As it is stored, and unverified. `fetch_bundle` gives one that is ready to run."""
    try:
        data = (folder / MANIFEST).read_bytes()
    except OSError as error:
        raise InputError(
            f"{folder} is not a model bundle: it has no {MANIFEST}. `grounding export` makes one."
        ) from error
    return Bundle(folder, read_manifest(data, str(folder)))
