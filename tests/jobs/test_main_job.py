"""What a job writes, and how it resumes."""

import os
import shutil
import signal

import duckdb
import polars
import pytest

import grounding
from grounding.io.files import cache_folder
from tests.commands import (
    SENTENCES,
    answers,
    answers_without_ray,
    finish,
    job_command,
    metric,
    run,
    start,
    tiny_bundle,
    video_rows,
    wait_until,
)
from tests.footage import real_frames, write_video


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
    assert answers_without_ray(archive / "cam0/02.mp4") == expected


def test_an_indexed_archive_is_not_decoded_and_a_damaged_entry_is_recomputed(
    undisturbed, filled_index, archive, tmp_path
):
    next(filled_index.rglob("*.safetensors")).write_bytes(b"damaged")
    moved = shutil.copytree(archive, tmp_path / "moved")
    run(*job_command(moved, tmp_path / "out"), "-q", "a taxi", "--index", filled_index)
    rows = answers(tmp_path / "out")
    assert [row for row in rows if row["sentence"] in SENTENCES] == answers(undisturbed)
    assert (len(rows), metric(tmp_path / "out", "index_lookups_total", result="hit")) == (36, 11)
    assert metric(tmp_path / "out", "decoded_segments_total") == 1


def test_resuming_takes_new_and_changed_videos_and_bad_files_become_rows(archive, tmp_path):
    first, output = shutil.copytree(archive, tmp_path / "first"), tmp_path / "out"
    run(*job_command(first, output))
    before = video_rows(output)
    moved = shutil.copytree(first, tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(first)
    write_video(moved / "cam0/00.mp4", real_frames()[:10])
    (moved / "empty.mp4").touch()
    cut = write_video(
        moved / "Überfahrt [2] #1 50%.MP4", real_frames()[30:70], muxer={"movflags": "faststart"}
    )
    os.truncate(cut, cut.stat().st_size * 4 // 5)
    assert "3 to do" in run(*job_command(moved, output), "--dry-run")
    assert "the file is empty" in run(*job_command(moved, output), status=3)

    rows = video_rows(output)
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
        (["--model", "training-free"], "the model was"),
    ],
)
def test_other_queries_or_settings_on_one_output_are_refused(
    undisturbed, archive, flags, difference
):
    assert difference in run(*job_command(archive, undisturbed), *flags, status=2)


@pytest.mark.slow
def test_sources_bundle_index_and_output_in_object_storage(
    undisturbed, archive, s3, tmp_path, monkeypatch
):
    from grounding.io.storage import Location

    root = Location.parse(f"{s3}/job")
    for folder, name in ((archive, "videos"), (tiny_bundle(), "bundle")):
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
    assert "cam1/01.mp4" in run(*search, "--threshold", 0)


def test_ctrl_c_is_heeded_while_sentences_are_embedded_and_their_texts_are_kept(
    bundle, archive, tmp_path, monkeypatch
):
    monkeypatch.setenv("GROUNDING_CACHE", str(tmp_path))
    (tmp_path / "many.txt").write_text("\n".join(f"a bus with number {n}" for n in range(1000)))
    flags = ["--queries", tmp_path / "many.txt", "--model", bundle.folder]
    job = start("run", archive, "-o", tmp_path / "out", *flags)

    def kept_bytes():
        return sum(file.stat().st_size for file in tmp_path.glob("texts/*.sqlite"))

    wait_until(lambda: kept_bytes() > 100_000)
    job.send_signal(signal.SIGINT)
    assert "Interrupted" in finish(job, 130)
    assert 100_000 < kept_bytes() < 1_500_000  # SigLIP 2's vectors of them all take 3 MB
