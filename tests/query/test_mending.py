"""Searches of a small index that has copies, is damaged, or is too large for their budget."""

import errno
import json
import shutil

import pytest

import grounding
from grounding.io.storage import Location
from grounding.query import search
from grounding.query.retrieval import Retriever
from tests.commands import run, tiny_bundle
from tests.footage import real_frames, write_video
from tests.jobs.test_cataloguing import fill

SENTENCE = "a man in a suit"


def add(video, index):
    grounding.ground(video, SENTENCE, model=tiny_bundle(), preset="fast", index=index)


def opened(index):
    return grounding.Archive(index, model=tiny_bundle())


def hits(archive, **options):
    rows = archive.search(SENTENCE, threshold=0, top_k=1, **options).to_pylist()
    return {row["video_id"]: (row["video"].split("/")[-2], row["score"]) for row in rows}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    top = tmp_path_factory.mktemp("cameras")
    for number in (1, 2):
        frames = real_frames()[60 * number :][:20]
        add(write_video(top / f"cam{number}/0001.mp4", frames), top / "index")
    expected = hits(opened(top / "index"))
    assert set(expected) == {"0001.mp4", "cam2/0001.mp4"}
    return top, expected


@pytest.fixture
def index(made, tmp_path):
    return shutil.copytree(made[0] / "index", tmp_path / "index")


def files(index, log):
    return sorted(index.glob(f"catalogue-*/*/{log}/*.parquet"))


def test_a_copy_is_found_by_either_folder_and_does_not_double_the_hits(made, index, tmp_path):
    top, expected = made
    add(shutil.copytree(top / "cam1", tmp_path / "backup") / "0001.mp4", index)
    archive, (_, score) = opened(index), expected["0001.mp4"]
    for folder in ("cam1", "backup"):
        place = top / folder if folder == "cam1" else tmp_path / folder
        assert hits(archive, videos=str(place)) == {"0001.mp4": (folder, score)}
        assert hits(archive, videos=folder) == {"0001.mp4": (folder, score)}
    assert len(archive.search(SENTENCE, threshold=0, top_k=1)) == 2


@pytest.mark.parametrize("log", ["tracks", "videos"])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_lost_file_is_mended_by_the_search(made, index, caplog, log, is_deleted):
    for file in files(index, log):
        file.unlink() if is_deleted else file.write_bytes(file.read_bytes()[:-9])
    assert hits(opened(index)) == made[1]
    caplog.clear()
    assert hits(opened(index)) == made[1]
    assert not caplog.text  # the first search has stored what it made


def test_what_cannot_be_mended_is_said_at_each_search_until_it_is(made, index, caplog):
    shutil.rmtree(index / "v2")
    for file in files(index, "tracks"):
        file.unlink()
    archive = opened(index)
    assert [hits(archive), hits(archive)] == [{}, {}]
    assert caplog.text.count("2 videos, such as 0001.mp4, are not searched") == 2
    for folder in ("cam1", "cam2"):
        add(made[0] / folder / "0001.mp4", index)
    caplog.clear()
    assert (hits(archive), caplog.text) == (made[1], "")


def test_a_running_archive_recovers_from_a_file_that_it_could_not_read(made, index, monkeypatch):
    archive, real = opened(index), Location.read

    def read(file):
        if file.name == files(index, "videos")[-1].name:
            raise OSError(errno.EIO, "Input/output error")
        return real(file)

    with monkeypatch.context() as patch:
        patch.setattr(Location, "read", read)
        with pytest.raises(OSError, match="Input/output"):
            hits(archive)
    assert hits(archive) == made[1]


def test_lost_records_are_named_and_a_job_restores_those_of_its_other_sources(made, index, caplog):
    def job(camera):
        return fill(index.parent, made[0] / camera, "out", model=str(tiny_bundle()), preset="fast")

    job("cam1")
    job("cam2")
    shutil.rmtree(files(index, "videos-copy")[0].parent)  # an earlier release kept no copy
    files(index, "videos")[0].write_bytes(b"damaged")
    archive = opened(index)
    assert [hits(archive), hits(archive)] == [{}, {}]
    assert caplog.text.count("2 videos are not searched: the catalogue has lost") == 2
    assert job("cam2") == ("fast", 0)
    caplog.clear()
    assert (hits(archive), caplog.text) == (made[1], "")


def test_ground_warns_where_a_full_disk_keeps_its_video_from_searches(made, index, monkeypatch):
    shutil.rmtree(index / "catalogue-v1")

    def write(file, data):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Location, "write", write)
    with pytest.warns(UserWarning, match="cannot be written to .*No space left"):
        add(made[0] / "cam1/0001.mp4", index)


def test_status_knows_an_index_with_no_job_of_its_own(index):
    status = json.loads(run("status", index, "--json"))
    assert (status["state"], status["by_status"]) == ("indexed", {"ok": 2})
    assert (status["indexed_videos"], status["indexed_s"]) == (2, pytest.approx(1.6))


@pytest.mark.parametrize(("estimate", "is_cut_short"), [(50.0, True), (-50.0, False)])
def test_a_search_with_enough_hits_says_so_if_it_left_likely_windows(
    index, monkeypatch, caplog, estimate, is_cut_short
):
    monkeypatch.setattr(search, "_COST_A_HIT", 0)
    monkeypatch.setattr(Retriever, "likeliest", lambda *_: {0: 60.0, 1: 55.0, 2: estimate})
    assert len(hits(opened(index), limit=1)) == 1
    assert ("only the likeliest parts" in caplog.text) == is_cut_short


def test_pruning_gives_up_on_lost_records_that_no_job_can_restore(made, index, caplog):
    for file in files(index, "videos") + files(index, "videos-copy"):
        file.unlink()
    add(made[0] / "cam1/0001.mp4", index)
    archive = opened(index)
    assert list(hits(archive)) == ["0001.mp4"]
    assert "1 videos are not searched" in caplog.text
    fill(index.parent, made[0] / "cam1", model=str(tiny_bundle()), prune=True)
    caplog.clear()
    assert (list(hits(archive)), caplog.text) == (["0001.mp4"], "")
