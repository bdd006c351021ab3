"""Making a bundle. It appears at its destination only once it has passed the parity gate."""

import os
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from grounding.bundles.int8 import quantise_towers
from grounding.bundles.loading import graph_opener
from grounding.bundles.manifest import (
    CHECKPOINT,
    MANIFEST,
    REFERENCE,
    TOKEN_TABLE,
    TOKENIZER,
    VIEW_TOKENIZER,
    Bundle,
    GraphName,
    GraphParity,
    Manifest,
    Parity,
    hash_of,
    model_hashes,
)
from grounding.bundles.recipe import Recipe
from grounding.bundles.reference import (
    TOLERANCE_RANGES,
    pack_references,
    stored_reference,
    tolerance_for,
)
from grounding.bundles.shapes import SIZES, Size, axes_of, shape_ranges
from grounding.bundles.weights import set_weights_apart
from grounding.choices import EngineName, Preset
from grounding.engines.availability import engine_problem
from grounding.engines.base import Arrays, Engine
from grounding.engines.pytorch import Torch
from grounding.errors import GroundingError, InputError
from grounding.extractors.owlvit.detection import detect, detector_inputs
from grounding.extractors.owlvit.identity import DETECTOR, EMBEDDING
from grounding.extractors.owlvit.pretrained import load_owlvit
from grounding.extractors.siglip.embedding import view_inputs
from grounding.extractors.siglip.identity import VIEW_MODEL
from grounding.extractors.siglip.pictures import view_batch
from grounding.extractors.siglip.pretrained import load_siglip
from grounding.io.files import sha256_of
from grounding.io.storage import Location
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.network.graphs import RelationLabeller
from grounding.training.export import parity, quantising
from grounding.training.export.destination import require_bundle_or_nothing, write_bundle
from grounding.training.export.graphs import export_graph
from grounding.video.presets import SAMPLINGS
from grounding.video.samples import CLIPS, sample_clip
from grounding.video.values import Sampling

StepCallback = Callable[[str], None]  # told what is about to be done; see `steps_of`
_CHECKED_BATCH = 2  # PyTorch is slow on a CPU. A GPU checks its largest batch when it starts.
_LARGE_GRAPHS: tuple[GraphName, ...] = ("detector", "text", "views", "sentences")


@dataclass(frozen=True, slots=True)
class CheckData:
    """What a bundle is calibrated and checked on. With no videos, the sample clips are used."""

    videos: Sequence[Location] = ()
    sentences: Sequence[str] = ()


def steps_of(donor: Bundle | None) -> int:
    """Loading, writing and checking each graph, and checking the tubes."""
    return 6 if donor else 14


def export_bundle(
    checkpoint: Path,
    recipe: Recipe,
    destination: Path,
    check_data: CheckData,
    report: StepCallback,
    donor: Bundle | None = None,
) -> Bundle:
    """An earlier bundle at `destination` is replaced; anything else there is refused.

    `donor` is a bundle of the same recipe and code. Its pretrained graphs, which have passed the
    gate, are copied, and only STGRN's are exported.
    """
    require_bundle_or_nothing(Location.parse(destination))
    if recipe.precision == "int8-static" and not check_data.videos:
        raise InputError("static INT8 is calibrated on your own footage. Name some with --videos.")
    exporter = Exporter(checkpoint, recipe, check_data, report, donor)
    return write_bundle(destination, lambda folder: exporter.check(exporter.write(folder)))


class Exporter:
    def __init__(
        self,
        checkpoint: Path,
        recipe: Recipe,
        check_data: CheckData,
        report: StepCallback,
        donor: Bundle | None = None,
    ) -> None:
        self._donor = donor
        self._checkpoint, self._recipe, self._report = checkpoint, recipe, report
        model = load_checkpoint(checkpoint)
        self._config = model.config
        if model.config.appearance not in (0, EMBEDDING):
            raise InputError(
                f"{checkpoint} was trained on another detector's regions "
                f"({model.config.appearance} "
                f"features, not {EMBEDDING}), so it cannot be bundled with {DETECTOR.name}."
            )
        self._sentences = check_data.sentences or parity.SENTENCES
        self._videos = check_data.videos or [Location.parse(sample_clip(name)) for name in CLIPS]
        usual = SAMPLINGS[Preset.BALANCED]
        self._sampling = Sampling(min(usual.patches, recipe.max_patches), usual.stride)
        self._clips = parity.read_excerpts(self._videos, self._sampling, recipe.check_frames)
        self._modules: dict[GraphName, torch.nn.Module] = {}
        if donor:
            report("Taking OWL-ViT and SigLIP 2 from the default bundle")
        else:
            report("Loading OWL-ViT and SigLIP 2 (a 2.1 GB download the first time)")
            self._owlvit, self._siglip = load_owlvit(regions=recipe.regions), load_siglip()
            self._modules = {
                "detector": self._owlvit.detector,
                "text": self._owlvit.text,
                "views": self._siglip.views,
                "sentences": self._siglip.sentences,
            }
        self._modules |= {"relations": RelationLabeller(model.relations), "stgrn": model}

    def write(self, folder: Path) -> Bundle:
        """The graphs, unchecked and with no manifest on disk yet."""
        recipe, shapes = self._recipe, {}
        for name, module in self._modules.items():
            self._report(f"Exporting the {name} graph")
            axes = axes_of(name, self._config, recipe.regions)
            shapes[name] = shape_ranges(axes, recipe.max_batch)
            export_graph(name, module, self._config, recipe, folder / f"{name}.onnx")
        shutil.copyfile(self._checkpoint, folder / CHECKPOINT)
        if donor := self._donor:
            for file in donor.manifest.files.keys() - {REFERENCE, *os.listdir(folder)}:
                shutil.copyfile(donor.folder / file, folder / file)
            shapes, calibration_frames = donor.manifest.shapes | shapes, 0
            detector_hash, views_hash = donor.manifest.detector_hash, donor.manifest.views_hash
        else:
            calibration_frames = self._quantise(folder)
            detector_hash, views_hash = self._finish_pretrained(folder)
        manifest = Manifest(
            hash=hash_of(detector_hash, views_hash, sha256_of(self._checkpoint)),
            detector=DETECTOR,
            detector_hash=detector_hash,
            view_model=VIEW_MODEL,
            views_hash=views_hash,
            regions=recipe.regions,
            precision=recipe.precision,
            max_patches=recipe.max_patches,
            max_error=recipe.max_error,
            model=self._config,
            shapes=shapes,
            calibration_frames=calibration_frames,
            files={},
        )
        return Bundle(folder, manifest)

    def check(self, bundle: Bundle) -> Manifest:
        """Refuse the bundle, or complete it with its reference outputs and manifest."""
        on_gpu = self._recipe.precision == "fp16" and not engine_problem(EngineName.ONNX_CUDA)
        engine = EngineName.ONNX_CUDA if on_gpu else EngineName.ONNX_CPU
        open_graph = graph_opener(bundle, engine)
        exported = {name: open_graph(name) for name in bundle.manifest.shapes}
        reference = exported | {name: Torch(module) for name, module in self._modules.items()}
        graphs, cases, tolerances = {}, {}, {}
        if donor := self._donor:
            assert donor.manifest.parity is not None
            graphs, tolerances = dict(donor.manifest.parity.graphs), dict(donor.manifest.tolerances)
            cases = {name: stored_reference(donor, name) for name in _LARGE_GRAPHS}
        for name in self._modules:
            self._report(f"Checking the {name} graph against PyTorch")
            compared = self._compare(name, exported[name], reference[name])
            usual = compared["usual"]
            cases[name] = usual.inputs, usual.expected
            tolerances[name] = {
                output: tolerance_for(error, self._recipe.precision)
                for output, error in usual.relative_errors.items()
            }
            graphs[name] = GraphParity(
                max_error=max(comparison.max_error for comparison in compared.values()),
                size_bytes=sum(f.stat().st_size for f in bundle.folder.glob(f"{name}[.-]*")),
                speed_up=usual.speed_up,
            )

        self._report("Checking the tubes against PyTorch")
        material = self._clips, self._sampling, self._sentences
        seen = parity.see(bundle, exported, *material)
        got = parity.best_tubes(bundle, exported, seen)
        seen = seen if donor else parity.see(bundle, reference, *material)
        expected = parity.best_tubes(bundle, reference, seen)
        ious = parity.compare_tubes(expected, got)
        tube_iou = float(np.mean(ious))
        if donor and donor.manifest.parity:  # its own figure has the pretrained graphs' errors
            tube_iou = min(tube_iou, donor.manifest.parity.tube_iou)
        if tube_iou < self._recipe.min_tube_iou:
            raise _refusal(
                f"its tubes have a mean IoU of {tube_iou:.3f} with PyTorch's, and the recipe asks "
                f"for {self._recipe.min_tube_iou:g}"
            )
        (bundle.folder / REFERENCE).write_bytes(pack_references(cases))
        files = {file.name: sha256_of(file) for file in sorted(bundle.folder.iterdir())}
        measured = Parity(engine=engine, graphs=graphs, tube_iou=tube_iou, tubes=len(ious))
        manifest = bundle.manifest.model_copy(
            update={"files": files, "parity": measured, "tolerances": tolerances}
        )
        (bundle.folder / MANIFEST).write_text(manifest.model_dump_json(indent=1))
        return manifest

    def _compare(
        self, name: GraphName, exported: Engine, reference: Engine
    ) -> dict[Size, parity.Comparison]:
        recipe, compared = self._recipe, {}
        axes = axes_of(name, self._config, recipe.regions)
        shapes = shape_ranges(axes, min(recipe.max_batch, _CHECKED_BATCH))
        for size in SIZES:
            if size == "largest" and all(s.largest == s.usual for s in shapes.values()):
                continue
            inputs = parity.check_inputs(shapes, size, self._clips[0][0])
            compared[size] = comparison = parity.compare_graph(exported, reference, inputs)
            if comparison.max_error > recipe.max_error:
                raise _refusal(
                    f"its {name} graph differs from PyTorch by {comparison.max_error:.3g} at the "
                    f"{size} shape, and the recipe allows {recipe.max_error:g}"
                )
        _, most = TOLERANCE_RANGES[recipe.precision]
        for output, error in compared["usual"].relative_errors.items():
            if error > most:
                raise _refusal(
                    f"its {name} graph differs from PyTorch in {output} by {error:.3g} of that "
                    f"output's size, and {recipe.precision} allows {most:g}"
                )
        return compared

    def _finish_pretrained(self, folder: Path) -> tuple[str, str]:
        """Returns the manifest's `detector_hash` and `views_hash`."""
        self._owlvit.tokenizer.save(str(folder / TOKENIZER))
        shutil.copyfile(self._siglip.tokenizer, folder / VIEW_TOKENIZER)
        np.save(folder / TOKEN_TABLE, self._siglip.token_table.half().numpy())
        # The other precisions pass for FP32, so that jobs and indexes move between CPUs and GPUs.
        detector, views = (
            sha256_of(folder / name) if self._recipe.precision == "int8-static" else ""
            for name in ("detector.onnx", "views.onnx")
        )
        for name in _LARGE_GRAPHS:
            set_weights_apart(folder / f"{name}.onnx")
        return model_hashes(self._recipe.regions, detector, views)

    def _quantise(self, folder: Path) -> int:
        """Returns the number of frames that the detector was calibrated on."""
        detector, views = folder / "detector.onnx", folder / "views.onnx"
        if self._recipe.precision == "int8-dynamic":
            quantise_towers(folder)
        if self._recipe.precision != "int8-static":
            return 0
        clips = parity.read_excerpts(self._videos, self._sampling, self._recipe.calibration_frames)
        frames, pictures, engine = [], [], Torch(self._owlvit.detector)
        for chunk in (chunk for clip in clips for chunk in clip):
            frames += _one_by_one(detector_inputs(chunk))
            pictures += _one_by_one(
                view_inputs(view_batch(chunk, detect(engine, chunk), self._sampling))
            )
        quantising.quantise_static(detector, detector, frames)
        quantising.quantise_static(views, views, pictures)
        return len(frames)


def _one_by_one(batch: Arrays) -> list[Arrays]:
    rows = range(len(next(iter(batch.values()))))
    return [{name: values[row : row + 1] for name, values in batch.items()} for row in rows]


def _refusal(reason: str) -> GroundingError:
    return GroundingError(f"the bundle is refused: {reason}. Nothing was written.")
