"""A version-1 bundle has no SigLIP 2. It is completed with the default one, in the cache."""

from pathlib import Path

import numpy as np

from grounding.bundles import packaged
from grounding.bundles.cache import folder_for, get_or_make, write_manifest
from grounding.bundles.manifest import FORMAT_VERSION, VIEWS_REFERENCE, Bundle, GraphName, Precision
from grounding.bundles.reference import pack_references
from grounding.bundles.shapes import axes_of, shape_ranges
from grounding.io.files import sha256_of, write_whole

_ADDED: tuple[GraphName, ...] = ("views", "sentences")


def completed(original: Bundle) -> Bundle:
    """`original` has been verified, and is only read."""
    precision: Precision = "fp16" if original.manifest.precision == "fp16" else "fp32"
    made_from = map(sha256_of, packaged.packaged_files(precision))
    folder = folder_for("completed", original.manifest.model_dump_json(), *made_from)
    return get_or_make(folder, lambda _: _write(original, precision, folder))


def _write(original: Bundle, precision: Precision, folder: Path) -> Bundle:
    own, default = original.manifest, packaged.packaged_manifest(precision)
    packaged.fill_files(folder, precision, _ADDED)
    for name in Bundle(folder, own).damaged_files():
        write_whole(folder / name, (original.folder / name).read_bytes())
    _set_regions(folder, own.regions)
    files = {name: digest for name, digest in default.files.items() if name.startswith(_ADDED)}
    files |= {name: sha256_of(folder / name) for name in ("views.onnx", VIEWS_REFERENCE)}
    batch = original.max_batch("detector")
    shapes = {g: shape_ranges(axes_of(g, own.model, own.regions), batch) for g in _ADDED}
    changes = {
        "format_version": FORMAT_VERSION,
        "files": own.files | files,
        "shapes": own.shapes | shapes,
        "tolerances": {graph: default.tolerances[graph] for graph in _ADDED},
    }
    return write_manifest(folder, own.model_copy(update=changes))


def _set_regions(folder: Path, regions: int) -> None:
    """The views graph embeds each box on its own, so only its declared input depends on K."""
    import onnx  # slow to import

    model = onnx.load(folder / "views.onnx", load_external_data=False)
    (boxes,) = (item for item in model.graph.input if item.name == "boxes_xyxy")
    boxes.type.tensor_type.shape.dim[1].dim_value = regions
    write_whole(folder / "views.onnx", model.SerializeToString())
    inputs, outputs = packaged.packaged_reference("views")
    for arrays, name in ((inputs, "boxes_xyxy"), (outputs, "region_views")):
        arrays[name] = arrays[name].take(np.arange(regions), axis=1, mode="wrap")
    write_whole(folder / VIEWS_REFERENCE, pack_references({"views": (inputs, outputs)}))
