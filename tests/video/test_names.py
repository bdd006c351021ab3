import fnmatch
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.io.storage import Location, printable
from grounding.io.tables import read_lines
from grounding.jobs.planning.assignment import Assignment
from grounding.query.queries import read_queries
from grounding.video.finding import VideoFile, with_unique_ids
from grounding.video.names import VideoNames

PATHS = "cam1/01.mp4 cam1/may/02.mp4 cam10/01.mp4 cam[1]/x.mp4 a1.mp4 a[1].mp4".split()


def videos_of(paths, root="/archive"):
    folder = Location.parse(root)
    return [VideoFile(printable(path), folder / path, folder, 1, 1) for path in paths]


def asked(name, videos):
    queries = read_queries([{"sentence": "a cat", "video": name}], None)
    assignment = Assignment(queries, names := VideoNames(videos))
    if names.unmatched:
        raise InputError(names.describe_unmatched())
    return [video.id for video in videos if assignment.asks(video)]


@pytest.mark.parametrize("root", ["/archive", "s3://bucket/archive"])
@pytest.mark.parametrize(
    ("name", "places"),
    [
        *((name, [0, 1]) for name in ("cam1", "cam1/", "./cam1", "cam1\\*", "ROOT/cam1/", "cam?")),
        ("cam1/*.mp4", [0]),
        ("cam1/**/*.mp4", [0, 1]),
        ("**2.mp4", [1]),
        ("ROOT/*/01.mp4", [0, 2]),
        ("cam[1]", [3]),
        ("a[1].mp4", [5]),
        ("a[0-9].mp4", [4]),
        ("archive", range(6)),
    ],
)
def test_a_query_names_a_folder_or_a_glob(root, name, places):
    assert asked(name.replace("ROOT", root), videos_of(PATHS, root)) == [PATHS[n] for n in places]


@pytest.mark.parametrize("name", ["cam", "cam2/*", "may", "a1.mp4/x", "/other/cam1", "http://x/y"])
def test_a_name_that_matches_nothing_is_refused(name):
    with pytest.raises(InputError, match=r"query 1: the video .* is not among the sources"):
        asked(name, videos_of(PATHS))


@given(
    st.sets(st.text("ab1", min_size=1, max_size=4), min_size=1, max_size=12),
    st.lists(st.sampled_from(["a", "b", "*", "?", "[a1]", "[!a]"]), min_size=1, max_size=4),
)
def test_a_glob_matches_what_fnmatch_does(names, pieces):
    pattern, videos = "".join(pieces), videos_of([f"x/{name}" for name in [*names, "z/z"]])
    wanted = {v.id for v in videos if fnmatch.fnmatchcase(v.id.split("/")[1], pattern)}
    assert VideoNames(videos).matching(f"x/{pattern}", "") == wanted


def test_a_source_is_named_whole_though_only_some_ids_have_its_name():
    found = videos_of(["1.mp4", "2.mp4"], "/cam1") + videos_of(["1.mp4"], "/cam2")
    videos = with_unique_ids(found, {}, ())
    assert asked("cam1", videos) == asked("cam1/*", videos) == ["2.mp4", "cam1/1.mp4"]
    with pytest.raises(InputError, match=r'2 sources have a video "1\.mp4"'):
        asked("1.mp4", videos)


def test_overlapping_names_add_up_and_count_towards_the_limit():
    names = [None, "cam1", "*/01.mp4", "cam1/01.mp4", "cam1"]
    rows = [{"id": n, "sentence": "a cat", "video": name} for n, name in enumerate(names)]
    queries, videos = read_queries(rows, None), videos_of(PATHS[:4])
    assignment = Assignment(queries, VideoNames(videos))
    assert [assignment.of(video) for video in videos] == [[0, 1, 2, 3, 4], [0, 1, 4], [0, 2], [0]]
    assert [assignment.count(video) for video in videos] == [5, 3, 2, 1]
    with pytest.raises(InputError, match=r"5,001 queries are asked of one video \(cam1/01\.mp4\)"):
        Assignment(queries + queries[1:2] * 4996, VideoNames(videos))


@pytest.mark.parametrize("written", [rb"caf\xe9/\xff.mp4", b"caf\xe9/\xff.mp4"])
@pytest.mark.parametrize("start", [b"", b"/archive/"])
def test_a_name_that_is_not_utf_8_is_given_as_bytes_or_escapes(tmp_path, start, written):
    videos = videos_of([os.fsdecode(b"caf\xe9/\xff.mp4"), "żółw.mp4"])
    (tmp_path / "list.txt").write_bytes(start + written + "\nżółw.mp4".encode())
    lines, names = read_lines(Location.parse(tmp_path / "list.txt")), VideoNames(videos)
    assert [names.matching(line, where) for where, line in lines] == [{v.id} for v in videos]

    record = {"sentence": "a cat", "video": os.fsdecode(start + written)}
    (tmp_path / "q.json").write_text(json.dumps(record))
    (query,) = read_queries([], str(tmp_path / "q.json"))
    assert asked(query.video, videos) == asked(query.video.rpartition("/")[0], videos)
    assert asked(query.video, videos) == [videos[0].id]
