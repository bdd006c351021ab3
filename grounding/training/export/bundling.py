"""Making a bundle. It appears at its destination only once it has passed the parity gate."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from grounding.bundles.int8 import quantise_towers
from grounding.bundles.loading import graph_opener
from grounding.bundles.manifest import (
    CHECKPOINT,
    MANIFEST,
    REFERENCE,
    TOKENIZER,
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
from grounding.engines.base import Arrays, Engine, ShapeRange
from grounding.engines.batching import Batched
from grounding.engines.pytorch import Torch
from grounding.errors import GroundingError, InputError
from grounding.extractors.detection import detect, detector_inputs
from grounding.extractors.families import load_detector, load_view_model
from grounding.extractors.siglip.embedding import view_inputs
from grounding.extractors.siglip.pictures import view_batch
from grounding.io.excerpts import excerpt
from grounding.io.files import sha256_of
from grounding.io.storage import Location
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.network.graphs import RelationLabeller
from grounding.training.export import parity, quantising
from grounding.training.export.destination import require_bundle_or_nothing, write_bundle
from grounding.training.export.graphs import export_graph
from grounding.training.export.own_models import OwnModels
from grounding.video.presets import SAMPLINGS
from grounding.video.samples import CLIPS, sample_clip
from grounding.video.values import Sampling

StepCallback = Callable[[str], None]  # told what is about to be done; see `steps_of`
_CHECKED_BATCH = 2  # PyTorch is slow on a CPU. A GPU checks its largest batch when it starts.
_DETECTOR_GRAPHS: tuple[GraphName, ...] = ("detector", "text")
_VIEW_GRAPHS: tuple[GraphName, ...] = ("views", "sentences")


@dataclass(frozen=True, slots=True)
class CheckData:
    """What a bundle is calibrated and checked on. With no videos, the sample clips are used."""

    videos: Sequence[Location] = ()
    sentences: Sequence[str] = ()


def steps_of(recipe: Recipe, donor: Bundle | None) -> int:
    """At most: loading, writing and checking each graph, and checking the tubes."""
    return 14 - 2 * len(_donated(recipe, donor))


def _donated(recipe: Recipe, donor: Bundle | None) -> tuple[GraphName, ...]:
    """The graphs of the recipe's models that the donor has."""
    if donor is None:
        return ()
    same_detector = recipe.detector == donor.manifest.detector.name
    same_views = recipe.views == donor.manifest.view_model.name
    return _DETECTOR_GRAPHS * same_detector + _VIEW_GRAPHS * same_views


def export_bundle(
    checkpoint: Path,
    recipe: Recipe,
    destination: Path,
    check_data: CheckData,
    report: StepCallback,
    donor: Bundle | None = None,
) -> Bundle:
    """An earlier bundle at `destination` is replaced; anything else there is refused.

    `donor` is a bundle of the same code and recipe, but perhaps of other models. The graphs of a
    model that both have are copied from it, since they have passed the gate.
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
        self._checkpoint, self._recipe, self._report = checkpoint, recipe, report
        self._donor, self._donated = donor, _donated(recipe, donor)
        model = load_checkpoint(checkpoint)
        self._config = model.config
        self._sentences = check_data.sentences or parity.SENTENCES
        self._videos = check_data.videos or [Location.parse(sample_clip(name)) for name in CLIPS]
        usual = SAMPLINGS[Preset.BALANCED]
        self._sampling = Sampling(min(usual.patches, recipe.max_patches), usual.stride)
        self._clips = parity.read_excerpts(self._videos, self._sampling, recipe.check_frames)
        graph_of: dict[str, GraphName] = {recipe.detector: "detector", recipe.views: "views"}
        new = " and ".join(name for name, graph in graph_of.items() if graph not in self._donated)
        report(
            f"Loading {new} (a hub's model is downloaded once)"
            if new
            else "Taking the pretrained models from the default bundle"
        )
        self._own = OwnModels(
            None
            if "detector" in self._donated
            else load_detector(recipe.detector, regions=recipe.regions),
            None if "views" in self._donated else load_view_model(recipe.views),
        )
        self._described = self._own.described(donor)
        if model.config.appearance not in (0, width := self._described["region_width"]):
            raise InputError(
                f"{checkpoint} was trained on another detector's regions "
                f"({model.config.appearance} features, not {width}), so it cannot be bundled with "
                f"{recipe.detector}. Name its own with --detector."
            )
        self._modules = self._own.modules()
        self._modules |= {"relations": RelationLabeller(model.relations), "stgrn": model}

    def write(self, folder: Path) -> Bundle:
        """The graphs, unchecked and with no manifest on disk yet."""
        recipe, described, shapes = self._recipe, self._described, {}
        for name, module in self._modules.items():
            self._report(f"Exporting the {name} graph")
            shapes[name] = self._shapes(name, recipe.max_batch)
            with _refusing(f"its {name} graph cannot be exported"):
                file = folder / f"{name}.onnx"
                export_graph(name, module, self._config, recipe, file, self._own.sizes)
        shutil.copyfile(self._checkpoint, folder / CHECKPOINT)
        calibration_frames = self._quantise(folder)
        # The other precisions pass for FP32, so that jobs and indexes move between CPUs and GPUs.
        detector_file, views_file = (
            sha256_of(folder / name) if recipe.precision == "int8-static" else ""
            for name in ("detector.onnx", "views.onnx")
        )
        models = described["detector"], described["view_model"]
        hashes = model_hashes(recipe.regions, models, (detector_file, views_file))
        for name in self._own.modules():
            set_weights_apart(folder / f"{name}.onnx")
        if donor := self._donor:
            prefixes = (*self._donated, *[TOKENIZER] * ("text" in self._donated))
            for file_name in (name for name in donor.manifest.files if name.startswith(prefixes)):
                shutil.copyfile(donor.folder / file_name, folder / file_name)
            shapes = {name: donor.manifest.shapes[name] for name in self._donated} | shapes
        manifest = Manifest(
            hash=hash_of(*hashes, sha256_of(self._checkpoint)),
            detector_hash=hashes[0],
            views_hash=hashes[1],
            regions=recipe.regions,
            precision=recipe.precision,
            max_patches=recipe.max_patches,
            max_error=recipe.max_error,
            model=self._config,
            shapes=shapes,
            calibration_frames=calibration_frames,
            files={},
            **described,
        )
        self._own.write_texts(bundle := Bundle(folder, manifest))
        return bundle

    def check(self, bundle: Bundle) -> Manifest:
        """Refuse the bundle, or complete it with its reference outputs and manifest."""
        on_gpu = self._recipe.precision == "fp16" and not engine_problem(EngineName.ONNX_CUDA)
        engine = EngineName.ONNX_CUDA if on_gpu else EngineName.ONNX_CPU
        open_graph = graph_opener(bundle, engine)
        with _refusing("a graph does not load"):
            exported = {name: open_graph(name) for name in bundle.manifest.shapes}
        reference = exported | {
            name: Batched(Torch(module), bundle.max_batch(name))
            for name, module in self._modules.items()
        }
        graphs, cases, tolerances = {}, {}, {}
        if donor := self._donor:
            assert donor.manifest.parity is not None
            for name in self._donated:
                graphs[name] = donor.manifest.parity.graphs[name]
                tolerances[name] = donor.manifest.tolerances[name]
                cases[name] = stored_reference(donor, name)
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
        seen = parity.see(bundle, reference, *material) if self._own.modules() else seen
        expected = parity.best_tubes(bundle, reference, seen)
        ious = parity.compare_tubes(expected, got)
        tube_iou = float(np.mean(ious))
        if (
            donor and donor.manifest.parity and self._donated
        ):  # its own figure has the pretrained graphs' errors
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
        shapes = self._shapes(name, min(recipe.max_batch, _CHECKED_BATCH))
        compare: Callable[[Engine, Engine, Arrays], parity.Comparison] = parity.compare_graph
        if name == "detector" and self._own.detector and self._own.detector.classes:
            compare = partial(parity.compare_despite_ties, limit=recipe.max_error)
        for size in SIZES:
            if size == "largest" and all(s.largest == s.usual for s in shapes.values()):
                continue
            inputs = parity.check_inputs(shapes, size, self._clips[0][0], self._own.sizes)
            with _refusing(f"its {name} graph does not run at the {size} shape"):
                compared[size] = comparison = compare(exported, reference, inputs)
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

    def _shapes(self, name: GraphName, max_batch: int) -> dict[str, ShapeRange]:
        detector = self._own.detector
        is_single = name == "detector" and detector and not detector.takes_batches
        axes = axes_of(name, self._config, self._recipe.regions, self._own.sizes)
        return shape_ranges(axes, 1 if is_single else max_batch)

    def _quantise(self, folder: Path) -> int:
        """Returns the number of frames that the detector was calibrated on."""
        if self._recipe.precision == "int8-dynamic":
            quantise_towers(folder)
        if self._recipe.precision != "int8-static":
            return 0
        clips = parity.read_excerpts(self._videos, self._sampling, self._recipe.calibration_frames)
        frames, pictures, engine = [], [], Batched(Torch(self._modules["detector"]), 1)
        for chunk in (chunk for clip in clips for chunk in clip):
            frames += _one_by_one(detector_inputs(chunk))
            batch = view_batch(
                chunk, detect(engine, chunk), self._sampling, self._own.sizes.view_px
            )
            pictures += _one_by_one(view_inputs(batch))
        quantising.quantise_static(folder / "detector.onnx", frames)
        quantising.quantise_static(folder / "views.onnx", pictures)
        return len(frames)


def _one_by_one(batch: Arrays) -> list[Arrays]:
    rows = range(len(next(iter(batch.values()))))
    return [{name: values[row : row + 1] for name, values in batch.items()} for row in rows]


@contextmanager
def _refusing(reason: str) -> Iterator[None]:
    try:
        yield
    except (GroundingError, OSError):
        raise
    except Exception as error:  # the exporter and each runtime have classes of their own
        raise _refusal(f"{reason} ({excerpt(str(error), 300)})") from error


def _refusal(reason: str) -> GroundingError:
    return GroundingError(f"the bundle is refused: {reason}. Nothing was written.")
