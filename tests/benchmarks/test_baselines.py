"""The papers' methods: each must learn a task that is easy."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.baselines.answers import Span
from benchmarks.baselines.encoders import NetVlad
from benchmarks.baselines.proposals import linked_tubes, segment_shares
from benchmarks.paper_tables.data import Data
from benchmarks.paper_tables.methods import METHODS, trained
from grounding.stgrn.config import ModelConfig
from grounding.training.config import Schedule, TrainingConfig
from grounding.training.loop import TrainingData
from grounding.training.losses import LossWeights
from tests.benchmarks.scenes import COUNT, ENCODED, FRAMES, NOUNS, easy_scene

# These learn slowly, and half-way there a CPU's rounding decides their score.
MORE_STEPS = {"GroundeR-LSTM": 2000, "GroundeR-NetVLAD": 2000, "layers-5": 500}
LOWER_RATE = {"GroundeR-NetVLAD": 0.003}  # at the usual one, its score swings with the seed


@pytest.fixture(scope="module")
def easy():
    scenes = [easy_scene(seed) for seed in range(440)]
    schedule = Schedule(
        steps=250,
        validate_every=1000,
        scenes_per_batch=8,
        learning_rate=0.01,
        workers=0,
        loss=LossWeights(alignment=10, regression=0.1),
    )
    model = ModelConfig(evidence=False, width=16, frame_width=24, word_width=8, clip_widths=(3, 7))
    words = {token.lemma: token for encoded in ENCODED for token in encoded.parse.tokens}
    training = TrainingData(scenes[40:], [], scenes[40:42])
    return Data(
        TrainingConfig(model=model, schedule=schedule), training, scenes[:40], words, 2 * len(NOUNS)
    )


@pytest.mark.release
@pytest.mark.parametrize("name", [name for name, method in METHODS.items() if not method.seed])
def test_each_method_learns_an_easy_task(name, easy, tmp_path):
    method = METHODS[name]
    if method.baseline or name in MORE_STEPS:  # a baseline's steps are far cheaper
        rate = LOWER_RATE.get(name, easy.config.schedule.learning_rate)
        changes = {"steps": MORE_STEPS.get(name, 500), "learning_rate": rate}
        longer = easy.config.schedule.model_copy(update=changes)
        easy = replace(easy, config=easy.config.model_copy(update={"schedule": longer}))
    v_iou = method.objective.measure(trained(method, easy, tmp_path), easy.test)[:, 1].mean()
    assert v_iou > 0.7  # guessing between the things gives 0.5, and the whole segment 0.38


def test_tubes_follow_things_whose_places_in_the_list_change():
    clip, order = easy_scene(0).regions, np.random.default_rng(0).random((FRAMES, COUNT)).argsort(1)
    frames = np.arange(FRAMES)[:, None]
    mixed = replace(
        clip, boxes_xyxy=clip.boxes_xyxy[frames, order], embeddings=clip.embeddings[frames, order]
    )
    followed = order[frames, linked_tubes(mixed)]
    assert (followed == followed[0]).all()
    assert sorted(followed[0]) == [0, 1, 2, 3]


def test_segments_are_means_of_equal_stretches():
    assert (np.arange(16) @ segment_shares(16)).tolist() == [2 * n + 0.5 for n in range(8)]
    assert (np.arange(2) @ segment_shares(2)).tolist() == [0] * 4 + [1] * 4


def test_a_span_is_never_empty_or_outside_the_clip():
    assert [Span.around(*ends, 10) for ends in ((-3, -1), (12, 11), (4.2, 4.3), (7, 2))] == [
        (0, 1),
        (9, 10),
        (4, 5),
        (2, 7),
    ]


def test_netvlad_has_the_supplements_sizes_at_the_papers_width():
    encoder = NetVlad(10, 256)
    assert encoder.centres.shape == (32, 128)
    assert encoder(torch.randn(1, 30, 8, 10)).shape == (1, 30, 512)
