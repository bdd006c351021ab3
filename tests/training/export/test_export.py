import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from grounding.bundles.default import no_display
from grounding.bundles.manifest import open_bundle
from grounding.bundles.precision import in_half
from grounding.bundles.recipe import CPU_FP32, CPU_INT8, GPU_FP16, read_recipe
from grounding.bundles.reference import max_error, relative_errors, stored_reference
from grounding.bundles.shapes import axes_of, seeded_inputs, shape_ranges
from grounding.engines.onnx_runtime import OnnxCpu
from grounding.engines.pytorch import Torch
from grounding.engines.tensorrt.building import build_plan, shared_logger
from grounding.errors import GroundingError, InputError
from grounding.io.storage import Location
from grounding.stgrn.checkpoint import save_checkpoint
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.network.model import STGRN
from grounding.training.export.bundling import CheckData, Exporter, export_bundle
from grounding.training.export.graphs import write_graph
from grounding.training.export.request import cached_export
from tests.commands import run

RECIPES = Path(__file__).parents[3] / "export"


def test_the_default_bundle_passed_the_gate_and_its_graphs_vary_in_shape(bundle):
    parity = bundle.manifest.parity
    assert max(graph.max_error for graph in parity.graphs.values()) < 1e-3
    assert parity.tube_iou > 0.999
    axes = {
        axis.dim_param
        for item in onnx.load(bundle.graph("stgrn")).graph.input
        for axis in item.type.tensor_type.shape.dim
    }
    assert {"frames", "words", "sentences"} <= axes


@pytest.mark.parametrize(
    "settings",
    [
        {"explicit": "gcn"},
        {"explicit": "gat"},
        {"subgraphs": ("implicit",)},
        {"subgraphs": ("temporal",)},
    ],
)
def test_every_kind_of_stgrn_is_exported_in_fp16(settings, tmp_path):
    model = STGRN(ModelConfig(width=16, **settings)).eval()
    axes = axes_of("stgrn", model.config, 4)
    inputs = seeded_inputs(shape_ranges(axes, 1), "usual")
    write_graph(in_half(model), axes, inputs, tmp_path / "stgrn.onnx")
    got, expected = (e.run(inputs) for e in (OnnxCpu(tmp_path / "stgrn.onnx"), Torch(model)))
    assert max_error(got, expected) < 0.02


def test_the_recipe_files_are_the_built_in_ones():
    assert read_recipe(str(RECIPES / "cpu-fp32.yaml")) == CPU_FP32
    assert read_recipe(str(RECIPES / "gpu-fp16.yaml")) == GPU_FP16
    assert read_recipe(str(RECIPES / "cpu-int8.yaml")) == CPU_INT8


def test_a_folder_of_other_files_is_not_replaced(tmp_path):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="more than a bundle"):
        export_bundle(DEFAULT_CHECKPOINT, CPU_FP32, tmp_path, CheckData(), print)


def test_static_int8_asks_for_videos(tmp_path):
    with pytest.raises(InputError, match="--videos"):
        export_bundle(
            DEFAULT_CHECKPOINT,
            read_recipe(str(RECIPES / "static-int8.yaml")),
            tmp_path,
            CheckData(),
            print,
        )


@pytest.mark.slow
def test_a_damaged_graph_is_refused(bundle, tmp_path, archive):
    check_data = CheckData([Location.parse(archive / "cam0/02.mp4")])
    exporter = Exporter(DEFAULT_CHECKPOINT, CPU_FP32, check_data, print, donor=bundle)
    unchecked = exporter.write(tmp_path)
    graph = onnx.load(unchecked.graph("stgrn"))
    bias = next(weight for weight in graph.graph.initializer if weight.name == "where.node.bias")
    bias.CopyFrom(
        onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) + np.float32(0.02), bias.name)
    )
    onnx.save(graph, unchecked.graph("stgrn"))
    with pytest.raises(GroundingError, match="refused: its stgrn graph differs"):
        exporter.check(unchecked)
    assert not (tmp_path / "manifest.json").exists()


@pytest.mark.release
@pytest.mark.parametrize("name", ["cpu-fp32", "gpu-fp16", "cpu-int8", "static-int8"])
def test_each_recipe_passes_its_gate_and_tensorrt_builds_its_graphs(name, bundle, bikes, tmp_path):
    if name != "cpu-fp32":
        videos = ["--videos", bikes] if name == "static-int8" else []
        printed = run("export", "--recipe", RECIPES / f"{name}.yaml", "-o", tmp_path / "b", *videos)
        assert "mean IoU" in printed
        plain, bundle = bundle, open_bundle(tmp_path / "b")
        for graph in ("detector", "views"):
            size, plain_size = (b.manifest.parity.graphs[graph].size_bytes for b in (bundle, plain))
            assert 0.25 * plain_size < size < 0.6 * plain_size
        assert (bundle.manifest.hash == plain.manifest.hash) == (name != "static-int8")
    if name == "gpu-fp16":
        graph = onnx.shape_inference.infer_shapes(onnx.load(bundle.graph("detector"))).graph
        half = {
            item.name
            for item in graph.value_info
            if item.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
        }
        narrow = [node for node in graph.node if node.output[0] in half]
        assert sum(node.op_type == "MatMul" for node in narrow) == 12 * 8 + 1
        assert not [
            n.name
            for n in narrow
            if n.op_type in ("Softmax", "LayerNormalization")
            or not re.search(r"/layers\.|/patch_embedding", n.name)
        ]
    for graph in ("detector", "views"):
        inputs, expected = stored_reference(bundle, graph)
        errors = relative_errors(OnnxCpu(bundle.graph(graph), fuse=True).run(inputs), expected)
        assert all(errors[n] <= limit < 1 for n, limit in bundle.manifest.tolerances[graph].items())
    if name != "cpu-int8":
        pytest.importorskip("tensorrt_rtx_libs")
        trt = pytest.importorskip("tensorrt_rtx_bindings")
        for graph, shapes in bundle.manifest.shapes.items():
            assert (
                len(build_plan(trt, shared_logger(trt), bundle.graph(graph), shapes, b"")[0])
                > 10_000
            )


@pytest.mark.slow
def test_another_checkpoint_is_exported_once_into_the_cache_with_the_default_towers(
    bundle, tmp_path
):
    save_checkpoint(STGRN(ModelConfig(width=8)), tmp_path / "mine.safetensors")
    mine = cached_export(tmp_path / "mine.safetensors", CPU_FP32, no_display)
    try:
        assert mine.manifest.hash != bundle.manifest.hash
        assert mine.manifest.files["detector.onnx"] == bundle.manifest.files["detector.onnx"]
        assert cached_export(tmp_path / "mine.safetensors", CPU_FP32, None) == mine
    finally:
        shutil.rmtree(mine.folder)
