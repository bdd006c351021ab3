import os

import pytest

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.video.finding import content_hash, find_videos


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def ids(*sources):
    return [video.id for video in find_videos([str(s) for s in sources]).videos]


def test_folders_are_searched_once_without_hidden_or_other_files(tmp_path):
    touch(tmp_path, "a.MP4", "b/c.mkv", "b/._c.mkv", ".trash/d.mp4", "notes.txt")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "again").symlink_to(tmp_path / "b")
    assert ids(tmp_path) == ["a.MP4", "b/c.mkv"]
    assert find_videos([str(tmp_path)]).passed_over == {".txt": 1}


def test_globs_and_names_that_look_like_globs(tmp_path):
    touch(tmp_path, "a [1].mp4", "x/b.mp4", "x/y/c.mp4", "x/d.mkv")
    assert ids(tmp_path / "a [1].mp4") == ["a [1].mp4"]
    assert ids(tmp_path / "*/*.mp4") == ["x/b.mp4"]
    assert ids(tmp_path / "**/*.mp4") == ["a [1].mp4", "x/b.mp4", "x/y/c.mp4"]


def test_ids_are_unique_across_sources(tmp_path):
    touch(tmp_path, "one/a.mp4", "two/a.mp4", "two/b.mp4")
    sources = tmp_path / "one", tmp_path / "two", tmp_path / "two/b.mp4"
    assert ids(*sources) == ["b.mp4", "one/a.mp4", "two/a.mp4"]


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such names")
def test_a_name_that_is_not_text_is_escaped(tmp_path):
    touch(tmp_path, os.fsdecode(b"caf\xe9.mp4"))
    assert ids(tmp_path) == ["caf\\xe9.mp4"]


@pytest.mark.parametrize(("name", "cause"), [("nowhere", "does not exist"), ("", "no videos")])
def test_a_source_without_videos_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        ids(tmp_path / name)


def test_object_storage_lists_and_hashes_as_a_disk_does(s3, tmp_path):
    data = os.urandom(3 << 20)
    for root in (Location.parse(f"{s3}/listing"), Location.parse(tmp_path)):
        for name in ("a b#1.mp4", "x/b.mp4", "x/.hidden.mp4", "x/c.txt"):
            (root / name).write(data)
    assert ids(f"{s3}/listing") == ids(tmp_path) == ["a b#1.mp4", "x/b.mp4"]
    assert ids(f"{s3}/listing/*/*.mp4") == ["x/b.mp4"]
    with (
        Location.parse(f"{s3}/listing/x/b.mp4").open() as far,
        open(tmp_path / "x/b.mp4", "rb") as near,
    ):
        assert content_hash(far) == content_hash(near)
        assert far.read() == near.read() == data
