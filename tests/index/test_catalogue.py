from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grounding.errors import InputError
from grounding.index.catalogue import Catalogue, CatalogueVideo
from grounding.io.storage import Location
from grounding.video.values import Sampling, VideoFacts

FACTS = VideoFacts(2.0, 64, 48, 50, 10, None, notes=("monochrome",))


def video(address, content, name=None):
    return CatalogueVideo(address, name or address, content, content, Sampling(240, 2), FACTS)


def opened(folder):
    return Catalogue(Location.parse(folder), "detector", "views")


STEPS = st.tuples(
    st.integers(0, 1), st.sampled_from("abc"), st.sampled_from(["1", "2", "remove", "merge"])
)


@given(st.lists(STEPS, max_size=10))
def test_a_reader_has_the_latest_of_what_two_writers_add_remove_and_merge(tmp_path_factory, steps):
    folder, expected = tmp_path_factory.mktemp("index"), {}
    *writers, reader = (opened(folder) for _ in range(3))
    for writer, address, action in steps:
        if action == "merge":
            writers[writer].merge_small_files()
        elif action == "remove":
            writers[writer].add([], removed=[address])
            expected.pop(address, None)
        else:
            expected[address] = video(address, action)
            writers[writer].add([expected[address]])
        for catalogue in (reader, opened(folder)):
            catalogue.refresh()
            assert catalogue.videos == expected


def test_namesakes_get_their_own_ids_and_a_remounted_video_is_listed_once(tmp_path):
    catalogue = opened(tmp_path)
    videos = [video(f"/{disk}/a.mp4", content, "a.mp4") for disk, content in ("x1", "y2", "z1")]
    for item in videos:
        catalogue.add([item])
    assert list(catalogue.distinct_videos()) == [videos[2], replace(videos[1], id="/y/a.mp4")]


def test_a_damaged_file_is_named(tmp_path):
    opened(tmp_path).add([video("a", "1")])
    (file,) = tmp_path.rglob("*.parquet")
    file.write_bytes(file.read_bytes()[:-9])
    with pytest.raises(InputError, match=f"{file.name} is damaged"):
        opened(tmp_path).refresh()
