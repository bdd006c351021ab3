"""From a config to a trainer that is ready to run."""

import hashlib
from pathlib import Path

import torch

from grounding.language.values import Token
from grounding.stgrn.config import FEATURES_VERSION
from grounding.stgrn.network.model import STGRN
from grounding.training.config import TrainingConfig
from grounding.training.loop import Trainer, TrainingData, features_in_use, is_earlier_run
from grounding.training.simulator.wording import training_words
from grounding.training.sources import RegionProvider, simulator
from grounding.training.starting import starting_model
from grounding.training.unlabelled.loading import unlabelled_data
from grounding.training.unlabelled.trust import TrustJudge

_SIMULATED_TRUST = {1: 0.5, 2: 0.25, 3: 0.25}  # by version of the features
# Left out of a run's signature: what may change when it resumes, and what older runs lacked.
_MAY_CHANGE = {
    "output": True,
    "unlabelled": True,
    "model": {"features_version"},
    "regions": {"index", "address"},
    "schedule": {"workers"},
}


def make_trainer(config: TrainingConfig, provider: RegionProvider) -> Trainer:
    schedule, features = config.schedule, features_in_use(Path(config.output))
    judge = None
    if config.unlabelled:
        data = unlabelled_data(config, config.unlabelled, provider)
        # Given their looks, the model would learn a few clips by heart.
        model = starting_model(config, {}, appearance=0, trust=1.0)
        is_fixed = "trust" in config.model.model_fields_set
        judge = None if is_fixed else TrustJudge(data.validation, config.unlabelled.max_trust)
    elif config.simulated:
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
        # Simulated appearance resembles nothing real, so such a model goes without it.
        model = starting_model(config, words, appearance=0, trust=_SIMULATED_TRUST[features])
    else:
        from grounding.training.labelled import load_labelled

        labelled = load_labelled(config, provider, is_earlier=is_earlier_run(Path(config.output)))
        data = labelled.data
        model = starting_model(config, labelled.words, appearance=labelled.appearance, trust=1.0)
    if features < FEATURES_VERSION:  # an older release's run resumes, with its stored weights
        model = STGRN(model.config.model_copy(update={"features_version": features}))
    torch.set_num_threads(max(torch.get_num_threads() - schedule.workers, 1))
    identity = f"{config.model_dump_json(exclude=_MAY_CHANGE)} {model.config} {len(data.scenes)}"  # type: ignore[arg-type]
    if config.unlabelled:
        identity += config.unlabelled.model_dump_json()
    return Trainer(
        model,
        data,
        schedule,
        Path(config.output),
        signature=hashlib.sha256(identity.encode()).hexdigest(),
        judge=judge,
    )
