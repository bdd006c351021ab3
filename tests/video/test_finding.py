import os
import subprocess
import sys

import pytest

from grounding.errors import InputError
from grounding.io.storage import Location
from grounding.labels.videos import in_folder
from grounding.video.content import content_hash
from grounding.video.finding import find_videos
from grounding.video.names import VideoNames


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"x")


def ids(*sources, exclude=()):
    return [video.id for video in find_videos([str(s) for s in sources], exclude).videos]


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
    (video,) = find_videos([str(tmp_path)]).videos
    assert video.id == "caf\\xe9.mp4"
    assert Location.parse(video.address).read() == b"x"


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


BINS = ("#recycle", "#snapshot/monday", "@Recycle", "$Recycle.Bin/S-1", "trip/@eaDir", "~snapshot")


@pytest.mark.parametrize("on_disk", [True, False])
def test_bins_and_snapshots_are_searched_only_if_they_are_named(on_disk, tmp_path, request):
    root = Location.parse(tmp_path if on_disk else f"{request.getfixturevalue('s3')}/nas")
    wanted = ["recycle/a.mp4", "trip/a.360", "trip/a.INSV", "trip/a.tod"]
    for name in (*wanted, *(f"{folder}/old.mp4" for folder in BINS)):
        (root / name).write(b"x")
    for source in (root, root / "*", root / "**/*.*"):
        assert ids(source) == wanted
    assert ids(root / "#recycle") == ["old.mp4"]
    assert ids(root / "#snap*") == ["#snapshot/monday/old.mp4"]


@pytest.mark.parametrize(
    ("pattern", "left_out"),
    [
        ("*_low.mp4", "cam1/b_low.mp4"),
        ("old", "cam1/old/c.mp4 old/d [1].mp4"),
        ("cam1/old/", "cam1/old/c.mp4"),
        ("**/old/**", "cam1/old/c.mp4 old/d [1].mp4"),
        ("cam[0-9]/*.mp4", "cam1/a.mp4 cam1/b_low.mp4"),
        ("d [1].mp4", "old/d [1].mp4"),
        ("{root}/old", "old/d [1].mp4"),
        ("archive/old", "old/d [1].mp4"),
        ("{above}", ""),
        ("[z-a]", ""),
    ],
)
def test_exclusions_take_names_folders_and_paths(tmp_path, monkeypatch, pattern, left_out):
    names, root = ["cam1/a.mp4", "cam1/b_low.mp4", "cam1/old/c.mp4", "old/d [1].mp4"], "archive"
    touch(tmp_path / root, *names)
    monkeypatch.chdir(tmp_path)
    pattern = pattern.format(root=tmp_path / root, above=tmp_path.name)
    listing = find_videos([root], [pattern])
    assert " ".join(sorted(set(names) - {video.id for video in listing.videos})) == left_out
    assert list(listing.exclusions.unused) == ([] if left_out else [pattern])


def test_sources_that_a_shell_has_expanded_can_be_excluded(tmp_path):
    touch(tmp_path, "a.mp4", "b.mp4", "old/c.mp4")
    assert ids(*tmp_path.iterdir(), exclude=["b.*", "old"]) == ["a.mp4"]
    with pytest.raises(InputError, match="--exclude leaves no video"):
        ids(tmp_path, exclude=["*.mp4"])


def test_a_folder_that_cannot_be_read_is_named_and_the_rest_is_listed(tmp_path):
    touch(tmp_path, "a.mp4", "locked/b.mp4", "unsearchable/c.mp4")
    (tmp_path / "locked").chmod(0o000)
    (tmp_path / "unsearchable").chmod(0o444)
    script = (
        "from grounding.video.finding import find_videos; import sys;"
        "found = find_videos(sys.argv[1:]); "
        "print([v.id for v in found.videos], *sorted(found.unread))"
    )
    # Root reads anything until it gives up that right.
    as_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)
    command = [*as_user, sys.executable, "-c", script, tmp_path]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["['a.mp4']", f"{tmp_path}/locked", f"{tmp_path}/unsearchable"]


def test_no_source_gives_no_video():
    assert ids() == []


@pytest.mark.parametrize(("stored", "typed"), [("Küche", "Ku\u0308che"), ("Ku\u0308che", "Küche")])
def test_an_accent_matches_however_it_is_stored(stored, typed, tmp_path):
    touch(tmp_path, f"{stored}/a.mp4", "Hof/b.mp4")
    for pattern in (typed, f"{tmp_path}/{typed}", "K?che"):
        assert ids(tmp_path, exclude=[pattern]) == ["Hof/b.mp4"]
    for pattern in (f"**/{typed}/*.mp4", f"{typed[:-1]}*"):
        assert ids(tmp_path / pattern) == [f"{stored}/a.mp4"]
    names = VideoNames(find_videos([str(tmp_path)]).videos)
    for name in (typed, f"{typed}/a.mp4", f"{typed}/*"):
        assert names.matching(name, "a list") == {f"{stored}/a.mp4"}
    assert in_folder(Location.parse(tmp_path))(f"{typed}/a.mp4").place.exists()


def test_a_proxy_is_noted_only_beside_its_larger_clip(tmp_path):
    proxies = ["Proxies/b_Proxy.mov", "Proxy/a.MP4", "SUB/C0001S03.MP4", "b_proxy.mp4"]
    touch(tmp_path, *proxies, "Proxy/alone.mp4", "other/a.MP4", "CLIP/x.txt")
    for clip in ("a.MP4", "b.mp4", "CLIP/C0001.MP4"):
        (tmp_path / clip).write_bytes(b"larger")
    listing = find_videos([str(tmp_path)])
    assert [video.id for video in listing.videos if video.is_proxy] == proxies
    assert "will double their hits" in list(listing.remarks())[-1]
