"""Frames that the detector skips, on a camera that pans over a real picture by a known step."""

import numpy as np
import pytest

from grounding.extractors.carrying import carried_boxes
from grounding.extractors.siglip.pictures import view_batch
from grounding.video.flow import carried_frames
from grounding.video.values import Sampling
from tests.builders import random_regions
from tests.footage import real_frames, sample, write_video

WIDTH, STEP = 192, 4


def pan(count, step=STEP):
    return [real_frames()[200][:, step * n :][:, :WIDTH].copy() for n in range(count)]


def skipped(pictures):
    return carried_frames(pictures, [False, *[True] * (len(pictures) - 2), False])


def test_boxes_follow_a_pan_though_it_speeds_up():
    lefts = np.array([0, 1, 3, 12])
    pictures = [real_frames()[200][:, left:][:, :WIDTH].copy() for left in lefts]
    true = np.array([[[0.4 - left / WIDTH, 0.3, 0.7 - left / WIDTH, 0.8]] for left in lefts])
    carried = skipped(pictures)
    assert [(c.frame, c.near.frame, c.far.frame) for c in carried] == [(1, 0, 3), (2, 3, 0)]
    for frame in carried:  # a straight line would be 3 and 5 pixels off
        np.testing.assert_allclose(carried_boxes(true, frame), true[frame.frame], atol=1 / WIDTH)


def test_a_box_on_bare_ground_does_not_drift():
    pictures = [real_frames()[20][:, left:][:, :WIDTH].copy() for left in (3, 4, 8)]
    true = np.array([[[0.4 - left / WIDTH, 0.3, 0.7 - left / WIDTH, 0.8]] for left in (3, 4, 8)])
    (frame,) = skipped(pictures)
    np.testing.assert_allclose(carried_boxes(true, frame), true[1], atol=0.01)


@pytest.mark.parametrize("frame", [1, 2, 4])
def test_a_visitor_to_one_frame_is_detected(frame):
    pictures = [picture + np.uint8(n) for n, picture in enumerate(pan(7, step=0))]
    assert frame in [carried.frame for carried in skipped(pictures)]
    pictures[frame][60:90, 100:112] ^= 128
    assert frame not in [carried.frame for carried in skipped(pictures)]


@pytest.mark.parametrize("view_every_s", [0.4, 1.2])
def test_a_pan_needs_a_third_of_its_frames_and_views_show_only_those(view_every_s, tmp_path):
    video = write_video(tmp_path / "a.mp4", [p for p in pan(16) for _ in range(10)])
    (chunk,), _ = sample(video, 144, 2, reuse=True)
    assert chunk.picture_of.tolist() == [round(frame / 3) for frame in range(16)]
    regions = random_regions(16)
    batch = view_batch(chunk, regions, Sampling(144, 2, view_every_s=view_every_s), 224)
    assert set(batch.times_s) <= set(regions.times_s[::3])
    edges_s = np.append(batch.covers_s[:, 0], batch.covers_s[-1, 1])
    np.testing.assert_array_equal(edges_s[1:], batch.covers_s[:, 1])
    np.testing.assert_array_equal(edges_s[[0, -1]], regions.edges_s[[0, -1]])
