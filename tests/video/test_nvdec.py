from dataclasses import astuple
from itertools import islice
from multiprocessing import get_context

import av
import numpy as np
import pytest

from grounding.engines.devices import cuda_problem
from grounding.video import nvdec
from grounding.video.sampling import Sampler
from grounding.video.values import Sampling
from tests.footage import pictures, real_frames, sample, write_video
from tests.video.stand_in_card import Card


@pytest.fixture
def card(monkeypatch):
    card = Card()
    monkeypatch.setattr(nvdec, "open_container", card.open_container)
    monkeypatch.setattr(nvdec, "_objections", {})
    return card


def on_card(path):
    with open(path, "rb") as file, nvdec.open_on_card(file) as reader:
        sampler = Sampler(reader, Sampling(144, 1))
        return list(sampler), sampler.facts


def test_the_card_gives_the_cpus_chunks_and_few_frames_leave_it(card, bikes):
    (chunks, facts), (expected, expected_facts) = on_card(bikes), sample(bikes)
    np.testing.assert_equal(list(map(astuple, chunks)), list(map(astuple, expected)))
    assert facts == expected_facts
    assert 50 <= card.downloads < 110  # of 250: the samples, the check, and those beside each cut


@pytest.mark.parametrize("form", ["yuv420p", "yuvj420p", "yuv420p10le"])
def test_interlaced_hd_keeps_its_colours_and_stays_on_the_card(card, form, bikes, tmp_path):
    with av.open(bikes) as source, av.open(video := tmp_path / "a.mp4", "w") as made:
        stream = made.add_stream("libx264", 25, {"flags": "+ildct+ilme", "preset": "ultrafast"})
        stream.width, stream.height, stream.pix_fmt = 1280, 720, form
        for frame in islice(source.decode(video=0), 100, 110):
            made.mux(stream.encode(av.VideoFrame.from_image(frame.to_image())))
        made.mux(stream.encode())
    with av.open(video) as written:
        assert next(written.decode(video=0)).interlaced_frame
    np.testing.assert_array_equal(pictures(on_card(video)[0]), pictures(sample(video)[0]))


def test_a_codec_that_the_card_lacks_is_tried_once(card, tmp_path):
    video = write_video(tmp_path / "a.mp4", real_frames()[:10], codec="libx265")
    for _ in range(3):
        with pytest.raises(nvdec.NvdecError, match="no stream is compatible"):
            on_card(video)
    assert card.opened == 1


def test_a_card_whose_first_frames_are_wrong_is_not_trusted(card):
    card.gives_black = True
    assert nvdec.nvdec_problem() == "its first frames differ from the CPU's"


@pytest.mark.parametrize(("name", "codec"), [("errs.mp4", "libx264"), ("a.mp4", "libx265")])
def test_a_missing_codec_or_a_hardware_error_is_no_verdict_on_the_file(card, name, codec, tmp_path):
    with pytest.raises(nvdec.NvdecError):
        on_card(write_video(tmp_path / name, real_frames()[:100], codec=codec))


@pytest.mark.skipif(not cuda_problem(), reason="is about machines with no GPU")
def test_with_no_driver_the_real_pyav_refuses_and_does_not_use_the_cpu():
    assert nvdec.nvdec_problem()


@pytest.mark.gpu
@pytest.mark.skipif(bool(cuda_problem()), reason="needs a GPU")
def test_a_real_card_gives_the_cpus_pictures(bikes):
    with get_context("spawn").Pool(1) as fresh:  # PyAV fails once PyTorch has used the card
        chunks, facts = fresh.apply(on_card, (bikes,))
    expected, expected_facts = sample(bikes)
    assert facts == expected_facts
    assert np.abs(pictures(chunks) - pictures(expected)).mean() < 1
