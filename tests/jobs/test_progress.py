from collections import Counter
from types import SimpleNamespace

import pytest

from grounding.io.storage import Location
from grounding.jobs.progress import ProgressTracker, VideoProgress
from grounding.video.finding import VideoFile
from grounding.video.values import Sampling

VIDEOS = [VideoFile(name, Location.parse(name), Location.parse("."), 1000, 1) for name in "abcd"]


def tracker_of(sentences):
    counts = SimpleNamespace(count=lambda video: sentences.get(video.id, 1))
    plan = SimpleNamespace(todo=VIDEOS, already=Counter(), assignment=counts)
    return ProgressTracker(plan, Sampling(240, 2))


def test_progress_moves_within_a_video():
    half = VideoProgress(VIDEOS[0], 3600, looked_s=1800, asked_s=0)
    assert tracker_of({}).now([half], Counter()).share_done == pytest.approx(1 / 8, abs=0.01)


def test_videos_that_the_index_has_are_little_of_the_work():
    tracker = tracker_of({})
    tracker.indexed_share = 0.75
    for video in VIDEOS[:3]:
        tracker.finish(VideoProgress(video, 60, looked_s=0, asked_s=60), "ok")
    assert tracker.now([], Counter()).share_done < 0.05
    tracker.finish(VideoProgress(VIDEOS[3], 60, looked_s=60, asked_s=60), "ok")
    assert tracker.now([], Counter()).share_done == pytest.approx(1)


def test_a_video_with_many_sentences_is_more_of_the_work():
    tracker = tracker_of({"a": 5000})
    tracker.indexed_share = 1.0
    tracker.finish(VideoProgress(VIDEOS[0], 60, looked_s=0, asked_s=60), "ok")
    assert tracker.now([], Counter()).share_done > 0.9
