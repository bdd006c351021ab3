"""The real detector and the shipped checkpoint, on real footage, through Ray."""

import json
import os
import re
import shutil
import signal

import duckdb
import numpy as np
import polars
import pytest
from PIL import Image

import grounding
from grounding.geometry import iou, span_iou
from grounding.io.files import cache_folder
from tests.commands import (
    SENTENCES,
    answers,
    finish,
    job_command,
    metric,
    run,
    start,
    video_rows,
    wait_until,
)
from tests.footage import real_frames, write_video


@pytest.fixture(scope="module")
def demo(bundle, tmp_path_factory):
    """The demo, with every network call of every process recorded where strace can do that."""
    folder = tmp_path_factory.mktemp("demo")
    trace = [
        "strace",
        "-f",
        "--seccomp-bpf",
        "-qq",
        "-e",
        "trace=connect,bind,sendto,sendmmsg",
        "-o",
        folder / "calls",
    ]
    printed = run("demo", "-o", folder / "out", wrapper=trace if shutil.which("strace") else ())
    return folder / "out", printed


@pytest.mark.parametrize(
    ("sentence", "span_s", "frame", "box"),
    [  # model-labelled, from the frames
        ("a man in a suit", (1.2, 2.0), 40, (340, 0, 595, 272)),
        ("who is riding the bicycle?", (4.2, 5.48), 120, (345, 0, 490, 272)),
    ],
)
def test_the_demo_finds_each_thing_at_its_time_and_place(demo, sentence, span_s, frame, box):
    (row,) = (row for row in answers(demo[0]) if row["sentence"] == sentence)
    (got,) = (item for item in row["boxes"] if item["frame"] == frame)
    assert row["found"]
    assert span_iou(np.array([row["start_s"], row["end_s"]]), np.array(span_s)) > 0.6
    assert iou(np.array([got[c] for c in ("x1", "y1", "x2", "y2")]), np.array(box, float)) > 0.7
    assert np.diff([item["time_s"] for item in row["boxes"]]) == pytest.approx(0.2)


def test_the_demo_says_what_is_not_there_and_leaves_pictures_and_a_page(demo):
    output, printed = demo
    assert re.search(r"an elephant +no", printed)
    assert [Image.open(file).width for file in (output / "pictures").iterdir()] == [960, 960]
    assert str(output / "report.html") in printed
    assert printed.strip().endswith(f"grounding serve --index {output / 'index'}")
    facts = [
        video_rows(output)["bikes.mp4"][n]
        for n in ("status", "duration_s", "width", "height", "fps", "frame_count", "frames_sampled")
    ]
    assert facts == ["ok", 10, 640, 272, 25, 250, 50]
    assert json.loads((output / "job.json").read_text())["engine"] in (
        "onnx-cpu",
        "onnx-cuda",
        "tensorrt",
        "torch",
    )


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_nothing_listens_on_or_calls_any_address_but_loopback(demo):
    calls = (demo[0].parent / "calls").read_text().splitlines()
    addressed = [
        (found, call)
        for call in calls
        for found in re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', call)
    ]
    assert len(addressed) > 10
    assert [
        call
        for address, call in addressed
        if address not in ("127.0.0.1", "::1", "::ffff:127.0.0.1")
    ] == []


def test_other_tools_read_the_output_and_the_counters_agree_with_it(undisturbed):
    assert (
        len(polars.read_parquet(undisturbed / "tubes")) == metric(undisturbed, "tubes_total") == 24
    )
    totals = duckdb.sql(
        "select count(*), sum(duration_s), sum(frames_sampled) from "
        f"'{undisturbed}/videos/*.parquet'"
    ).fetchall()[0]
    assert totals == pytest.approx(
        [metric(undisturbed, f"{n}_total") for n in ("videos", "video_seconds", "frames")]
    )
    for stage in ("decode", "detect", "embed", "link", "evidence", "ground", "select", "write"):
        assert metric(undisturbed, "stage_seconds_count", stage=stage) > 0


def test_the_python_api_gives_a_jobs_rows_with_no_ray(undisturbed, archive):
    expected = [
        row | {"video_id": "02.mp4"}
        for row in answers(grounding.load_results(undisturbed))
        if "02" in row["video_id"]
    ]
    assert answers(grounding.ground(archive / "cam0/02.mp4", SENTENCES, preset="fast")) == expected


def test_an_indexed_archive_is_not_decoded_and_a_damaged_entry_is_recomputed(
    undisturbed, archive, tmp_path
):
    index = shutil.copytree(undisturbed.parent / "index", tmp_path / "index")
    next(index.rglob("*.safetensors")).write_bytes(b"damaged")
    moved = shutil.copytree(archive, tmp_path / "moved")
    run(*job_command(moved, tmp_path / "out"), "-q", "a taxi", "--index", index)
    rows = answers(tmp_path / "out")
    assert [row for row in rows if row["sentence"] in SENTENCES] == answers(undisturbed)
    assert (len(rows), metric(tmp_path / "out", "index_lookups_total", result="hit")) == (36, 11)
    assert metric(tmp_path / "out", "decoded_segments_total") == 1


def test_resuming_takes_new_and_changed_videos_and_bad_files_become_rows(
    undisturbed, archive, tmp_path, request
):
    output = shutil.copytree(undisturbed, tmp_path / "out")
    moved = shutil.copytree(archive, tmp_path / "moved", copy_function=shutil.copyfile)
    archive.rename(tmp_path / "gone")
    request.addfinalizer(lambda: (tmp_path / "gone").rename(archive))
    write_video(moved / "cam0/00.mp4", real_frames()[:10])
    (moved / "empty.mp4").touch()
    cut = write_video(
        moved / "Überfahrt [2] #1 50%.MP4", real_frames()[30:70], muxer={"movflags": "faststart"}
    )
    os.truncate(cut, cut.stat().st_size * 4 // 5)
    assert "3 to do" in run(*job_command(moved, output), "--dry-run")
    assert "the file is empty" in run(*job_command(moved, output), status=3)

    rows, before = video_rows(output), video_rows(undisturbed)
    redone = [n for n in before if rows[n]["committed_at"] != before[n]["committed_at"]]
    assert redone == ["cam0/00.mp4"]
    assert all(row["video"] == str(moved / name) for name, row in rows.items())
    assert rows["cam0/00.mp4"]["frame_count"] == 10
    assert (rows["empty.mp4"]["error_code"], rows[cut.name]["status"]) == ("empty_file", "partial")
    assert len(answers(output)) == metric(output, "tubes_total") == 26
    assert "0 in this run" in run(*job_command(moved, output), "--max-failed", 0.2)
    assert "2 to do" in run(*job_command(moved, output), "--dry-run", "--retry-failed")


def test_a_namesake_in_another_folder_erases_no_rows(undisturbed, archive, tmp_path):
    output = shutil.copytree(undisturbed, tmp_path / "out")
    write_video(tmp_path / "tuesday/cam0/00.mp4", real_frames()[:10])
    assert '"tuesday/cam0/00.mp4"' in run(*job_command(tmp_path / "tuesday", output))
    assert video_rows(output).keys() - video_rows(undisturbed).keys() == {"tuesday/cam0/00.mp4"}
    assert answers(output)[:-2] == answers(undisturbed)
    for source in (archive, (tmp_path / "tuesday").rename(tmp_path / "wednesday")):
        assert "0 to do" in run(*job_command(source, output), "--dry-run")


@pytest.mark.parametrize(
    ("flags", "difference"),
    [
        (["-q", "a taxi"], '1 added, such as "a taxi"'),
        (["--top-k", "2"], "top_k was 1 and is now 2"),
        (["--model", "training-free"], "the model was the default"),
    ],
)
def test_other_queries_or_settings_on_one_output_are_refused(
    undisturbed, archive, flags, difference
):
    assert difference in run(*job_command(archive, undisturbed), *flags, status=2)


@pytest.mark.slow
def test_sources_bundle_index_and_output_in_object_storage(
    undisturbed, archive, bundle, s3, tmp_path, monkeypatch
):
    from grounding.io.storage import Location

    root = Location.parse(f"{s3}/job")
    for folder, name in ((archive, "videos"), (bundle.folder, "bundle")):
        for file in (path for path in folder.rglob("*") if path.is_file()):
            (root / name / str(file.relative_to(folder))).write(file.read_bytes())
    # A text that is embedded again may differ in its last bit, and the rows are compared exactly.
    shutil.copytree(cache_folder() / "texts", tmp_path / "cache/texts")
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path / "cache"))
    (tmp_path / "list.txt").write_text("cam0/02.mp4\ncam0/06.mp4\ncam1/01.mp4\ncam1/03.mp4\n")
    flags = [
        "--model",
        root / "bundle",
        "--index",
        root / "index",
        "--videos",
        tmp_path / "list.txt",
        "--keep",
        "found",
    ]
    command = [*job_command(root / "videos", root / "out"), *flags]
    run(*command, "--limit", 3)
    chosen = ["cam0/02.mp4", "cam0/06.mp4", "cam1/01.mp4"]
    expected = [row for row in answers(undisturbed) if row["found"] and row["video_id"] in chosen]
    assert answers(grounding.load_results(str(root / "out"))) == expected != []
    assert sorted(grounding.load_videos(str(root / "out"))["video_id"].to_pylist()) == chosen
    assert (
        sum(info.base_name == "entry.json" for info in (root / "index").entries(recursive=True))
        == 2 * 3  # an entry for each model
    )
    assert "1 to do" in run(*command, "--dry-run")
    search = ["search", "--index", root / "index", "--model", root / "bundle", "-q", SENTENCES[0]]
    assert "cam1/01.mp4" in run(*search)


def test_ctrl_c_is_heeded_while_sentences_are_embedded_and_their_texts_are_kept(
    bundle, archive, tmp_path, monkeypatch
):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path))
    (tmp_path / "many.txt").write_text("\n".join(f"a bus with number {n}" for n in range(5000)))
    flags = ["--queries", tmp_path / "many.txt", "--model", bundle.folder]
    job = start("run", archive, "-o", tmp_path / "out", *flags)
    wait_until(
        lambda: any(file.stat().st_size > 50_000 for file in tmp_path.glob("texts/*.sqlite"))
    )
    job.send_signal(signal.SIGINT)
    job.wait(10)
    assert "Interrupted" in finish(job, 130)
