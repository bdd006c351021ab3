import numpy as np
import pytest
import torch

from grounding.errors import InputError
from grounding.language.values import Token
from grounding.stgrn.checkpoint import load_checkpoint
from grounding.stgrn.config import ModelConfig
from grounding.stgrn.default import DEFAULT_CHECKPOINT
from grounding.stgrn.grounder import Grounder
from grounding.stgrn.network.model import STGRN
from grounding.training.config import Schedule, TrainingConfig
from grounding.training.loop import BEST, LAST, Trainer, TrainingData
from grounding.training.simulator.noise import DetectorNoise
from grounding.training.simulator.scenes import SimulatedScenes
from grounding.training.starting import starting_model
from grounding.training.validation import as_grounder, measure


@pytest.fixture(scope="module")
def noise(bikes_regions):
    return DetectorNoise.measure([bikes_regions])


def test_a_scene_depends_on_its_seed_and_index_alone(noise):
    first, again, other = (SimulatedScenes(noise, count=9, seed=seed)[3] for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.regions.boxes_xyxy, again.regions.boxes_xyxy)
    assert (
        [e.encoded.parse for e in first.examples]
        == [e.encoded.parse for e in again.examples]
        != [e.encoded.parse for e in other.examples]
    )


def test_the_shipped_model_beats_the_training_free_one_on_unseen_scenes(noise):
    scenes = list(SimulatedScenes(noise, count=60, seed=99, unseen_wordings=True))
    free, shipped = (
        measure(g, scenes)[:, 1].mean()
        for g in (Grounder(), as_grounder(load_checkpoint(DEFAULT_CHECKPOINT)))
    )
    assert 0.25 < free < shipped


def test_a_run_that_is_killed_and_resumed_ends_with_the_same_weights(noise, tmp_path):
    scenes = SimulatedScenes(noise, count=5, seed=0, seconds=(3, 4), regions=8)
    schedule = Schedule(steps=6, relation_steps=2, validate_every=2, scenes_per_batch=2, workers=0)

    def train(folder, die_at=None, signature="same"):
        def report(progress):
            if progress.step == die_at:
                raise KeyboardInterrupt

        torch.manual_seed(0)
        Trainer(
            STGRN(ModelConfig(width=8)),
            TrainingData(scenes, scenes, scenes),
            schedule,
            tmp_path / folder,
            signature=signature,
        ).run(report)
        return load_checkpoint(tmp_path / folder / LAST).state_dict()

    with pytest.raises(KeyboardInterrupt):
        train("killed", die_at=5)
    torch.testing.assert_close(train("killed"), train("whole"), atol=1e-6, rtol=0)
    assert (tmp_path / "whole" / BEST).exists()
    assert list((tmp_path / "whole/tensorboard").glob("events.*"))
    with pytest.raises(InputError, match="other settings"):
        train("whole", signature="other")


@pytest.mark.parametrize("trust", [None, 1.0])
def test_widening_the_shipped_model_leaves_its_answers_alone(noise, trust):
    scenes, shipped = (
        list(SimulatedScenes(noise, count=3, seed=0)),
        load_checkpoint(DEFAULT_CHECKPOINT),
    )
    words = {"man": Token("man", "NN"), "red": Token("red", "JJ")}
    wide = starting_model(
        TrainingConfig(start_from="default"),
        words,
        appearance=96,
        trust=trust or shipped.config.trust,
    )
    assert (wide.config.appearance, wide.config.vocabulary[-2:]) == (96, ("man", "red"))
    np.testing.assert_allclose(
        measure(as_grounder(wide.eval()), scenes), measure(as_grounder(shipped), scenes), atol=1e-5
    )
