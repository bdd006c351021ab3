import numpy as np

from grounding.extractors.detection import detect
from grounding.video.stillness import changed
from tests.footage import real_frames, sample, write_video


def test_noise_is_no_change_but_a_small_thing_that_moves_is():
    rng, still = np.random.default_rng(0), real_frames()[120]
    noisy = [np.uint8(np.clip(still + rng.normal(0, 6, still.shape), 0, 255)) for _ in range(5)]
    for picture in noisy[3:]:
        picture[60:66, 100:106] ^= 128
    assert changed(noisy).tolist() == [True, False, False, True, False]


def test_slow_drift_adds_up():
    pictures = [np.full((64, 64, 3), 5 * step, np.uint8) for step in range(8)]
    assert np.flatnonzero(changed(pictures)).tolist() == [0, 3, 6]


def test_still_frames_keep_their_times_and_take_the_regions_of_their_picture(models, tmp_path):
    video = write_video(tmp_path / "a.mp4", [real_frames()[120]] * 25 + [real_frames()[40]] * 25)
    (reused,), (whole,) = (sample(video, 144, 2, reuse)[0] for reuse in (True, False))
    assert (len(reused.pixels), len(whole.pixels)) == (2, 6)
    got, expected = detect(models.detector, reused), detect(models.detector, whole)
    np.testing.assert_array_equal(got.covers_s, expected.covers_s)
    np.testing.assert_allclose(got.boxes_xyxy[:, 0], expected.boxes_xyxy[:, 0], atol=0.02)
