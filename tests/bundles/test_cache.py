"""What the cache keeps, removes and survives."""

import hashlib
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from grounding.bundles import packaged
from grounding.bundles.default import cached_bundle, default_folder, no_display
from grounding.bundles.fetching import cached_copy
from grounding.bundles.recipe import CPU_FP32, GPU_FP16
from grounding.bundles.texts import load_text_encoders
from grounding.errors import InputError
from grounding.io import files
from grounding.io.files import has_sha256

PACKAGE = Path(__file__).parents[2] / "grounding"


@pytest.fixture
def cache(bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def use_the_cache(bundle):
    manifest = bundle.manifest.model_copy(update={"files": {}})
    return cached_copy(manifest, bytes, "nowhere")


def leave(folder, days_ago, *names):
    for name in names or ("detector.onnx", "detector-559ab3edcf277288.weights"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    for path in (*folder.rglob("*"), folder):
        os.utime(path, (time.time() - days_ago * 86400,) * 2)
    return folder


def test_the_default_bundle_is_named_by_its_graphs_and_not_by_the_code(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "grounding")
    script = "from grounding.bundles.default import *; print(default_folder(CPU_FP32).name)"

    def name_after_editing(*names):
        for name in names:
            with (copy / name).open("a") as file:
                file.write("\n")
        return subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)

    name = default_folder(CPU_FP32).name
    assert name_after_editing("extractors/layers.py", "bundles/default.py").strip() == name
    assert name_after_editing("data/graphs/fp32/manifest.json").strip() != name
    assert default_folder(GPU_FP16).name != name


def test_only_idle_bundles_that_grounding_wrote_are_removed(bundle, cache, tmp_path):
    bundles = cache / "bundles"
    idle = [
        leave(bundles / "fp32-000000000000", 31),
        leave(bundles / "copy-000000000000", 31, "manifest.json", "tokenizer.json"),
        leave(bundles / ".export-abcd_123", 31, "new/text.onnx"),
    ]
    kept = [
        leave(bundles / "fp32-111111111111", 29),
        leave(bundles / "fp32-222222222222", 31, "detector.onnx", "notes.txt"),
        leave(bundles / "mine", 31),
        read_lately := leave(bundles / "fp32-333333333333", 31),
        elsewhere := leave(tmp_path / "elsewhere", 31),
    ]
    os.utime(read_lately / "detector.onnx", (time.time(), 0))
    (bundles / "fp16-000000000000").symlink_to(elsewhere)
    use_the_cache(bundle)
    assert [folder for folder in idle if folder.exists()] == []
    assert all((folder / "detector.onnx").exists() for folder in kept)


def test_a_bundle_that_a_process_holds_stays_until_that_process_ends(bundle, cache):
    folder = leave(cache / "bundles/fp32-000000000000", 31)
    script = (
        "import pathlib, sys; from grounding.bundles.cache import hold; "
        "hold(pathlib.Path(sys.argv[1])); print(flush=True); sys.stdin.read()"
    )
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", script, folder], stdin=pipe, stdout=pipe) as user:
        user.stdout.readline()
        assert time.time() - folder.stat().st_mtime < 60
        leave(folder, 31)
        use_the_cache(bundle)
        assert folder.exists()
    use_the_cache(bundle)
    assert not folder.exists()


def test_a_read_only_cache_serves_the_bundle_that_it_holds(bundle):
    mount = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && exec "$@"'
    read_only = ["unshare", "--mount", "--map-root-user", "sh", "-c", mount, files.cache_folder()]
    if not shutil.which("unshare") or subprocess.run([*read_only, "true"]).returncode:
        pytest.skip("this system cannot mount a folder read-only")
    script = (
        "from grounding.bundles.default import *; from grounding.bundles.texts import *; "
        "from grounding.cli.checkup import _cache; bundle = cached_bundle(CPU_FP32, no_display); "
        "print(load_text_encoders(bundle).phrases(['a read-only cache']).shape, _cache())"
    )
    printed = subprocess.check_output([*read_only, sys.executable, "-c", script], text=True)
    assert all(words in printed for words in ("(1, 512)", "state='ok'", "read-only"))


def test_a_cache_that_cannot_be_written_and_has_no_bundle_says_what_to_do(cache):
    cache.touch()
    with pytest.raises(InputError, match="Set GROUNDING_CACHE"):
        cached_bundle(CPU_FP32, no_display)


def test_a_damaged_download_is_named_and_leaves_no_file(tmp_path, monkeypatch):
    (download := tmp_path / "download").write_bytes(b"cut short")
    monkeypatch.setattr(packaged, "fetch", lambda *_: download)
    for name in ("views-", "sentences-tokenizer"):
        with pytest.raises(InputError, match=f"Delete {download}"):
            packaged.fill_files(tmp_path / "bundle", "fp32", (name,))
    assert not list((tmp_path / "bundle").iterdir())


def test_a_large_file_is_read_again_only_once_written_to_and_damaged_notes_deny_nothing(
    cache, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "COARSEST_CLOCK_S", -1)
    reads, real = [], files.sha256_of
    monkeypatch.setattr(files, "sha256_of", lambda path: reads.append(path) or real(path))
    (file := tmp_path / "large").write_bytes(bytes(17 << 20))
    digest = hashlib.sha256(bytes(17 << 20)).hexdigest()
    assert has_sha256(file, digest)
    (note,) = (cache / "hashes").iterdir()
    for damage in (b"", b"\xff\xfe", b"0" * 64):
        note.write_bytes(damage)
        assert has_sha256(file, digest)
    assert len(reads) == 1
    assert not has_sha256(file, "0" * 64)
    before = file.stat()
    time.sleep(0.05)
    file.write_bytes(b"x" * before.st_size)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert not has_sha256(file, digest)


def test_a_damaged_text_vector_is_computed_again(bundle, cache):
    embedded = []
    encode = load_text_encoders(bundle, lambda _, count: embedded.append(count)).phrases
    right = encode(["a bicycle"])
    (file,) = (cache / "texts").iterdir()

    def store(vector):
        with closing(sqlite3.connect(file)) as database, database:
            database.execute("update vectors set vector = ?", (vector,))

    for harm in (
        lambda: store((-right).tobytes()),
        lambda: store(right.tobytes()[:-3]),
        lambda: store(None),
        lambda: file.write_bytes(b"x" * 9000),
    ):
        harm()
        embedded.clear()
        for _ in range(2):
            np.testing.assert_array_equal(encode(["a bicycle"]), right)
        assert embedded == [1]
