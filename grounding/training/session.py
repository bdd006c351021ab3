"""From a config to a trainer that is ready to run."""

import hashlib
from pathlib import Path

import torch

from grounding.language.values import Token
from grounding.training.config import TrainingConfig
from grounding.training.loop import Trainer, TrainingData
from grounding.training.simulator.wording import training_words
from grounding.training.sources import RegionProvider, simulator
from grounding.training.starting import starting_model

# Simulated appearance resembles nothing real, so such a model goes without it.
_SIMULATED_TRUST = 0.5
# Left out of a run's signature: what may change when it resumes, and what older runs lacked.
_MAY_CHANGE = {
    "output": True,
    "model": {"features_version"},
    "regions": {"index", "address"},
    "schedule": {"workers"},
}


def make_trainer(config: TrainingConfig, provider: RegionProvider) -> Trainer:
    schedule = config.schedule
    if config.simulated:
        scenes, seed, size = (
            simulator(config, config.simulated, provider),
            4 * schedule.seed,
            schedule.scenes_per_batch,
        )
        data = TrainingData(
            scenes(count=schedule.steps * size, seed=seed, false_share=schedule.false_share),
            scenes(count=schedule.relation_steps * size, seed=seed + 1, sentences=0),
            list(scenes(count=config.simulated.validation_scenes, seed=seed + 2, false_share=0)),
        )
        words = {word: Token(word, "VB") for word in training_words()}
        model = starting_model(config, words, appearance=0, trust=_SIMULATED_TRUST)
    else:
        from grounding.training.labelled import load_labelled

        labelled = load_labelled(config, provider)
        data = labelled.data
        model = starting_model(config, labelled.words, appearance=labelled.appearance, trust=1.0)
    torch.set_num_threads(max(torch.get_num_threads() - schedule.workers, 1))
    identity = f"{config.model_dump_json(exclude=_MAY_CHANGE)} {model.config} {len(data.scenes)}"  # type: ignore[arg-type]
    return Trainer(
        model,
        data,
        schedule,
        Path(config.output),
        signature=hashlib.sha256(identity.encode()).hexdigest(),
    )
