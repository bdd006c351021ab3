import os
from dataclasses import replace

import pytest

from grounding.index.earlier import find_entry
from grounding.index.hashes import StoredHashes
from grounding.index.segments import Segment, SegmentStore
from grounding.index.store import RegionIndex
from grounding.io.storage import Location
from grounding.video.content import content_hash, sample_hash
from grounding.video.values import Sampling, Seam
from tests.builders import random_regions, with_views
from tests.footage import real_frames, sample, write_video


def test_a_file_is_read_whole_again_only_once_it_has_been_written_to(tmp_path):
    stored, path, blocks = StoredHashes(Location.parse(tmp_path)), tmp_path / "a.mp4", []

    def hash_now():
        video = Location.parse(path)
        with video.open() as file:
            return stored.content_of(video, video.version(), file, lambda: blocks.append(1)).hash

    hashes = []
    for data in (b"one", b"two"):
        while path.exists() and path.stat().st_ctime_ns == hashes[-1][1]:
            path.touch()  # the kernel's clock is coarse
        path.write_bytes(data)
        os.utime(path, (1, 1))
        hashes += [(hash_now(), path.stat().st_ctime_ns) for _ in range(2)]
    assert (len(set(hashes)), len({h for h, _ in hashes}), len(blocks)) == (2, 2, 2)


@pytest.mark.parametrize(
    ("name", "codec", "damage", "is_used"),
    [
        ("a.mp4", "libx264", None, True),
        ("a.mp4", "libx264", "a hole", False),
        ("a.avi", "rawvideo", None, False),
    ],
)
def test_an_entry_named_by_samples_serves_only_where_samples_suffice(
    tmp_path, name, codec, damage, is_used
):
    path = write_video(tmp_path / name, real_frames()[:10], codec=codec)
    index = RegionIndex(Location.parse(tmp_path), Sampling(240, 2), "detector", "views")
    with path.open("rb") as file:
        store, facts = (
            SegmentStore(index, sample_hash(file), None),
            replace(sample(path)[1], damage=damage),
        )
        written = store.write([with_views(random_regions(2))])
        whole = Segment(
            start=Seam(0, 0, 0, 0), end=None, facts=facts, written=written, of_regions=None
        )
        assert store.seal({0: whole})
        assert (find_entry(index, content_hash(file), file) is not None) == is_used
