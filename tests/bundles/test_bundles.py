import json
import shutil

import numpy as np
import pytest

from grounding.bundles.fetching import fetch_bundle
from grounding.bundles.loading import load_models
from grounding.bundles.manifest import MANIFEST
from grounding.choices import EngineName, Preset
from grounding.engines.devices import cuda_problem
from grounding.engines.onnx_runtime import OnnxCuda
from grounding.errors import InputError
from grounding.extractors.extraction import extract_in_process
from grounding.io.storage import Location
from grounding.video.presets import sampling_of
from grounding.video.values import Sampling
from tests.footage import sample

without_gpu = pytest.mark.skipif(not cuda_problem(), reason="is about machines with no GPU")


@pytest.fixture
def small(bundle, tmp_path):
    """The default bundle, less its large graphs."""
    folder, record = tmp_path / "bundle", json.loads((bundle.folder / MANIFEST).read_text())
    folder.mkdir()
    record["files"] = {name: record["files"][name] for name in ("stgrn.onnx", "tokenizer.json")}
    for name in record["files"]:
        shutil.copy(bundle.folder / name, folder)
    (folder / MANIFEST).write_text(json.dumps(record))
    return folder


def edit(folder, old, new):
    (folder / MANIFEST).write_text((folder / MANIFEST).read_text().replace(old, new))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lambda f: (f / "stgrn.onnx").write_bytes(b"x"), "stgrn.onnx does not match its hash"),
        (lambda f: (f / "stgrn.onnx").unlink(), "stgrn.onnx is missing"),
        (lambda f: (f / MANIFEST).unlink(), "not a model bundle"),
        (lambda f: (f / MANIFEST).write_text("{"), "cannot be read"),
        (lambda f: edit(f, '"format_version": 3', '"format_version": 99'), "Upgrade"),
        (lambda f: edit(f, '"features_version": ', '"features_version": 9'), "of the features"),
        (lambda f: edit(f, '"revision": "', '"revision": "0'), "made for the model google/"),
        (lambda f: edit(f, '"stgrn.onnx"', '"../stgrn.onnx"'), "outside its folder"),
    ],
)
def test_a_bad_bundle_is_refused_with_the_cause(small, harm, cause):
    harm(small)
    with pytest.raises(InputError, match=cause):
        fetch_bundle(Location.parse(small))


def test_a_bundle_in_object_storage_is_cached_and_verified(small, s3, tmp_path, monkeypatch):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "cache"))
    place = Location.parse(f"{s3}/small-bundle")
    for file in small.iterdir():
        (place / file.name).write(file.read_bytes())
    copy = fetch_bundle(place)
    copy.graph("stgrn").write_bytes(b"x")
    assert fetch_bundle(place).graph("stgrn").read_bytes() == (small / "stgrn.onnx").read_bytes()
    for file in (place / "stgrn.onnx", Location.parse(copy.graph("stgrn"))):
        file.write(b"x")
    with pytest.raises(InputError, match="does not match its hash"):
        fetch_bundle(place)


@without_gpu
@pytest.mark.parametrize("name", [EngineName.TENSORRT, EngineName.ONNX_CUDA])
def test_an_engine_asked_for_by_name_never_falls_back(bundle, name):
    with pytest.raises(InputError, match=f"the {name} engine cannot be used: .*NVIDIA driver"):
        load_models(bundle, name)


@without_gpu
def test_onnx_runtimes_own_silent_fallback_is_caught(bundle):
    with pytest.raises(InputError, match="CUDA provider"):
        OnnxCuda(bundle.graph("relations"))


def test_the_torch_engine_finds_the_same_regions_and_views(bundle, fp32_models, archive):
    (chunk,), _ = sample(archive / "cam0/02.mp4", stride=4)
    (ours,), (theirs,) = (
        extract_in_process([chunk], Sampling(144, 4), m.detector, m.viewer)
        for m in (load_models(bundle, EngineName.TORCH), fp32_models)
    )
    np.testing.assert_allclose(ours.boxes_xyxy[:, :3], theirs.boxes_xyxy[:, :3], atol=0.01)
    np.testing.assert_allclose(ours.views.frames, theirs.views.frames, atol=1)


def test_a_preset_that_the_bundle_cannot_serve_is_refused():
    with pytest.raises(InputError, match="needs 432 patches"):
        sampling_of(Preset.ACCURATE, 240, None)
    with pytest.raises(InputError, match="trained on one in 1"):
        sampling_of(Preset.FAST, 576, 1)


def test_workers_are_sent_nothing_that_encodes_text(bundle):
    sizes = {name: (bundle.folder / name).stat().st_size for name in bundle.manifest.files}
    sent = bundle.manifest.for_workers().files
    assert {"detector.onnx", "views.onnx", "stgrn.onnx"} <= sent.keys()
    assert sum(sizes[name] for name in sent) < sum(sizes.values()) / 2
