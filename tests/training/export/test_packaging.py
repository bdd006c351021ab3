"""The graphs in the package must be what PyTorch exports from today's code and checkpoint.

If these fail after a deliberate change, run `python -m grounding.training.export.packaging`.
"""

from functools import cache

import numpy as np
import onnx
import pytest

from grounding.bundles import packaged
from grounding.bundles.default import DEFAULT_RECIPES
from grounding.bundles.manifest import CHECKPOINT, hash_of, model_hashes
from grounding.bundles.recipe import CPU_FP32, CPU_INT8, GPU_FP16
from grounding.bundles.reference import max_error, relative_errors
from grounding.bundles.shapes import axes_of, seeded_inputs, shape_ranges
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.engines.pytorch import Torch
from grounding.extractors.owlvit.pretrained import load_default as load_owlvit
from grounding.extractors.siglip.pretrained import load_default as load_siglip
from grounding.io.files import sha256_of
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.network.graphs import RelationLabeller
from grounding.training.export.graphs import export_graph


@pytest.fixture(scope="module")
def module_of():
    owlvit, siglip = cache(load_owlvit), cache(load_siglip)
    model = load_checkpoint(DEFAULT_CHECKPOINT)

    def module_of(graph, regions):
        if graph in ("detector", "text"):
            return getattr(owlvit(regions=regions), "text" if graph == "text" else "network")
        if graph in ("views", "sentences"):
            return getattr(siglip(), graph)
        return model if graph == "stgrn" else RelationLabeller(model.relations)

    return module_of


@pytest.mark.parametrize("recipe", DEFAULT_RECIPES, ids=lambda r: r.precision)
def test_the_manifest_is_that_of_the_checkpoint_and_the_recipe(recipe):
    manifest = packaged.packaged_manifest(recipe.precision)
    config, checkpoint = load_checkpoint(DEFAULT_CHECKPOINT).config, sha256_of(DEFAULT_CHECKPOINT)
    assert (manifest.model, manifest.files[CHECKPOINT]) == (config, checkpoint)
    assert manifest.hash == hash_of(*model_hashes(recipe.regions), checkpoint)
    assert (manifest.max_patches, manifest.max_error) == (recipe.max_patches, recipe.max_error)
    for graph, shapes in manifest.shapes.items():
        assert shapes == shape_ranges(axes_of(graph, config, recipe.regions), recipe.max_batch)
        file = packaged.GRAPHS_FOLDER / recipe.precision / f"{graph}.onnx"
        assert recipe == CPU_INT8 or sha256_of(file) == manifest.files[file.name]


def test_the_package_holds_no_large_weights():
    assert max(file.stat().st_size for file in packaged.GRAPHS_FOLDER.rglob("*")) < 2e6


@pytest.mark.parametrize("graph", packaged.MODEL_OF_GRAPH)
def test_each_pretrained_graph_gives_pytorchs_outputs(graph, bundle, module_of):
    inputs = seeded_inputs(bundle.manifest.shapes[graph], "smallest")
    got = OnnxCpu(bundle.graph(graph), prepack=False).run(inputs)
    expected = Torch(module_of(graph, bundle.manifest.regions)).run(inputs)
    assert got.keys() == expected.keys()
    assert max_error(got, expected) < bundle.manifest.max_error
    assert max(relative_errors(got, expected).values()) < 1e-3


def assert_same(ours, theirs):
    """Values that PyTorch computes differ in their last digits from one CPU to another."""
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape)
    if not np.array_equal(ours, theirs):
        assert ours.dtype.kind == "f"
        np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("recipe", [CPU_FP32, GPU_FP16], ids=lambda r: r.precision)
@pytest.mark.parametrize(
    "graph",
    [
        *(pytest.param(g, marks=pytest.mark.slow) for g in packaged.MODEL_OF_GRAPH),
        "relations",
        "stgrn",
    ],
)
def test_each_graph_is_what_pytorch_exports(graph, recipe, module_of, tmp_path):
    folder, config = packaged.GRAPHS_FOLDER / recipe.precision, module_of("stgrn", 0).config
    export_graph(graph, module_of(graph, recipe.regions), config, recipe, tmp_path / "graph.onnx")
    theirs = onnx.load(tmp_path / "graph.onnx").graph
    (tmp_path / "graph.onnx").unlink()
    ours = onnx.load(folder / f"{graph}.onnx", load_external_data=False).graph
    to_array = onnx.numpy_helper.to_array

    assert (ours.input, ours.output) == (theirs.input, theirs.output)
    for own, other in zip(ours.node, theirs.node, strict=True):
        if own != other:
            assert (own.op_type, own.output) == ("Constant", other.output), (own, other)
            assert_same(to_array(own.attribute[0].t), to_array(other.attribute[0].t))

    if graph in packaged.MODEL_OF_GRAPH:
        packaged.fill_files(tmp_path, recipe.precision, packaged_weights(graph, recipe))
    for own, other in zip(ours.initializer, theirs.initializer, strict=True):
        assert own.name == other.name
        assert_same(to_array(own, str(tmp_path)), to_array(other))
    for file in tmp_path.iterdir():
        file.unlink()


def packaged_weights(graph, recipe):
    files = packaged.packaged_manifest(recipe.precision).files
    return tuple(name for name in files if name.startswith(graph) and name.endswith(".weights"))
