"""After `forget` or `--prune`, nothing but the user's own files may speak of a video."""

import json
import os
import shutil
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import grounding
from grounding.io.storage import Location
from grounding.jobs.forgetting import Forgetting, Selection
from grounding.results.copies import files_in
from grounding.results.lease import Lease
from tests.builders import hash_of
from tests.commands import job_command, run, tiny_bundle
from tests.servers import chat_server, completion


@pytest.fixture(scope="module")
def original(made_once, archive):
    """`gate` has two videos, and `yard` a copy of one of them and one of its own."""

    def fill(top):
        for name, number in {"gate/a": 0, "gate/b": 2, "yard/c": 2, "yard/d": 4}.items():
            (copy := top / f"videos/{name}.mp4").parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(archive / f"cam0/{number:02}.mp4", copy)
            os.utime(copy, (1e9, 1e9) if name == "gate/a" else (1.7e9, 1.7e9))
        index = ["--index", top / "kept/index"]
        run("index", top / "videos", *index, "--model", tiny_bundle(), "--preset", "fast")
        with chat_server(lambda _: completion("Yes")) as (url, _):
            sources = [top / "videos/gate", top / "videos/yard"]
            run(
                *job_command(sources[0], top / "kept/out"),
                sources[1],
                *index,
                "--verify",
                "--verifier",
                url,
            )
        for command in (["render"], ["report"], ["clips", "-o", top / "kept/out/cuts"]):
            run(*command, top / "kept/out")
        run("results", top / "kept/out", "-o", top / "mine.csv")

    return made_once("to-forget", fill)


@pytest.fixture
def kept(original, tmp_path):
    return shutil.copytree(original / "kept", tmp_path / "kept")


def traces(folder, *words):
    """The files and folders that have one of the words, in their path or in their content."""
    root, found = Location.parse(folder), []
    for info in root.entries(recursive=True):
        data = b"" if info.is_folder else Location(root.scheme, info.path).read()
        if info.path.endswith(".parquet"):
            data = repr(pq.read_table(pa.BufferReader(data)).to_pydict()).encode()
        name = info.path.removeprefix(root.path)
        found += [name] * any(word.encode() in data + name.encode() for word in words)
    return found


def words_of(original):
    own = hash_of(original / "videos/gate/a.mp4")
    return "gate", own[:32], own[-24:]


def searched(index):
    hits = grounding.Archive(index, model=tiny_bundle()).search("a man", threshold=0, top_k=1)
    return sorted(hits["video_id"].to_pylist())


def test_a_camera_is_forgotten_but_for_what_a_copy_needs(original, kept):
    label = {"video": "gate/a.mp4", "sentence": "a man", "span_s": None}
    (kept / "index/labels.jsonl").write_text(json.dumps(label))
    command = ["forget", kept / "out", "--index", kept / "index", "--videos", "gate"]
    before, pictures = traces(kept, *words_of(original)), len(list(kept.glob("out/pictures/*")))
    assert any("checks" in name for name in before)
    assert "report.html" in run(*command, "--dry-run")
    assert traces(kept, *words_of(original)) == before

    printed = run(*command)
    assert traces(kept, *words_of(original)) == ["/index/labels.jsonl"]
    assert "index/labels.jsonl" in printed
    assert "mine.csv" in printed
    assert searched(kept / "index") == ["yard/c.mp4", "yard/d.mp4"]
    assert len(grounding.load_results(kept / "out")) == 4
    assert len(list(kept.glob("out/pictures/*"))) == pictures / 2
    assert len(list(kept.glob("out/c*s/*.mp4"))) == 4 + 2
    assert len(list(original.glob("videos/*/*.mp4"))) == 4
    assert json.loads(run("status", kept / "out", "--json"))["state"] == "finished"


def test_exports_of_any_name_are_named_with_their_pictures_and_removed_clips_are_not(
    kept, tmp_path
):
    run("results", kept / "out", "--format", "coco", "-o", tmp_path / "set", "--every", "9")
    run("render", kept / "out")
    named = run("forget", kept / "out", "--index", kept / "index", "--videos", "gate").split()
    assert {str(tmp_path / "set"), str(tmp_path / "images")} <= set(named)
    assert str(kept / "out/clips") not in named


def test_old_videos_are_forgotten_and_a_users_file_among_the_entries_stays(original, kept):
    own = hash_of(original / "videos/gate/a.mp4")
    (note := next(kept.glob(f"index/v2/*/*/{own[:32]}/*")) / "mine.txt").write_text("mine")
    assert "Forgot 1 videos" in run("forget", "--index", kept / "index", "--older-than", "3000d")
    assert list(note.parent.iterdir()) == [note]
    assert searched(kept / "index") == ["gate/b.mp4", "yard/c.mp4", "yard/d.mp4"]


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_it_finishes_when_run_again_after_a_kill_at_any_step(original, tmp_path, monkeypatch):
    delete, left = Location.delete, [0]

    def dying(self):
        left[0] -= 1
        if left[0] == 0:
            raise Killed
        delete(self)

    monkeypatch.setattr(Location, "delete", dying)
    for step in count(1, 2):
        kept, left[0] = shutil.copytree(original / "kept", tmp_path / str(step)), step
        request = [str(kept / "out"), str(kept / "index")], Selection.of(["gate"], None)
        try:
            Forgetting(*request).run()
            break
        except Killed:
            Forgetting(*request).run()
        assert traces(kept, *words_of(original)) == [], step
        assert len(grounding.load_results(kept / "out")) == 4
    assert step > 20


def test_a_busy_output_is_left_for_later(original, kept):
    command = ["forget", kept / "out", "--index", kept / "index", "--videos", "gate"]
    with Lease(Location.parse(kept / "out")):
        assert "Run this again later" in run(*command, status=2)
        assert len(grounding.load_results(kept / "out")) == 8
    run(*command)
    assert traces(kept, *words_of(original)) == []


@pytest.mark.slow
def test_it_works_in_a_bucket(original, s3):
    local, bucket = Location.parse(original / "kept"), Location.parse(f"{s3}/forgetting")
    for file in files_in(local):
        (bucket / file.path.removeprefix(f"{local.path}/")).write(file.read())
    run("forget", bucket / "out", "--index", bucket / "index", "--videos", "gate")
    assert traces(str(bucket), *words_of(original)) == []
    assert searched(str(bucket / "index")) == ["yard/c.mp4", "yard/d.mp4"]


def test_pruning_forgets_too(archive, tmp_path):
    videos, kept = tmp_path / "videos", tmp_path / "kept"
    shutil.copytree(archive / "cam0", videos, ignore=shutil.ignore_patterns("0[2468].mp4"))
    (videos / "10.mp4").rename(gone := videos / "gate.mp4")
    command, own = [*job_command(videos, kept / "out"), "--index", kept / "index"], hash_of(gone)
    run(*command)
    run("render", kept / "out"), run("report", kept / "out")
    gone.unlink()
    run(*command, "--prune")
    assert traces(kept, "gate", own[:32], own[-24:]) == []
    assert searched(kept / "index") == ["00.mp4"]
