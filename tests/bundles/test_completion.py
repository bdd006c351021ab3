"""A version-1 bundle gets the default SigLIP 2 when it is loaded."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from grounding.bundles.fetching import cached_copy, fetch_bundle, fetch_manifest
from grounding.bundles.loading import graph_opener, load_models
from grounding.bundles.reference import check_against_reference
from grounding.choices import EngineName
from grounding.io.files import sha256_of
from grounding.io.storage import Location
from grounding.query.models import choose_model


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "released/v1/bundle.zip", tmp_path / "old")
    return tmp_path / "old"


def test_the_manifest_has_the_default_views_with_no_download(old, bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "cache"))
    stored = json.loads((old / "manifest.json").read_text())
    manifest = fetch_manifest(Location.parse(old))
    assert manifest.views_hash == bundle.manifest.views_hash
    assert manifest.detector_hash == stored["detector_hash"]
    assert manifest.completed_from == stored["hash"] != manifest.hash
    assert not (tmp_path / "cache").exists()


def test_it_gets_the_default_views_and_its_folder_is_left_alone(old, fp32_models):
    before = {file.name: sha256_of(file) for file in old.iterdir()}
    whole = fetch_bundle(Location.parse(old))
    assert {file.name: sha256_of(file) for file in old.iterdir()} == before
    assert whole.manifest.hash == fetch_manifest(Location.parse(old)).hash
    assert fetch_bundle(Location.parse(whole.folder)).manifest == whole.manifest

    rng = np.random.default_rng(0)
    pictures = rng.integers(0, 256, (1, 224, 224, 3), np.uint8)
    boxes = np.sort(rng.random((1, 20, 2, 2), np.float32), 2).reshape(1, 20, 4)
    viewer = load_models(whole, EngineName.ONNX_CPU).viewer
    four = viewer.engine.run({"pictures": pictures, "boxes_xyxy": boxes[:, :4]})
    twenty = fp32_models.viewer.engine.run({"pictures": pictures, "boxes_xyxy": boxes})
    np.testing.assert_allclose(four["region_views"], twenty["region_views"][:, :4], atol=1e-6)
    for graph in ("detector", "views"):  # as a GPU would check itself
        check_against_reference(graph_opener(whole, EngineName.ONNX_CPU)(graph), whole, graph)


def test_a_worker_with_an_empty_cache_is_sent_the_completed_files(old, tmp_path, monkeypatch):
    chosen = choose_model(str(old), EngineName.ONNX_CPU, None)
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "worker"))
    sent = chosen.bundle.manifest.for_workers()
    copy = cached_copy(sent, lambda name: (chosen.location / name).read(), "the driver")
    assert copy.graph("views").read_bytes() == chosen.bundle.graph("views").read_bytes()
    shutil.rmtree(tmp_path / "worker")
