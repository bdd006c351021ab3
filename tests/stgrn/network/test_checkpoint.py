import json

import pytest
from safetensors import safe_open

from grounding.errors import InputError
from grounding.stgrn.checkpoint import load_checkpoint, save_checkpoint
from grounding.stgrn.config import FEATURES_VERSION, ModelConfig
from grounding.stgrn.network.model import STGRN
from grounding.training.config import TrainingConfig
from grounding.training.starting import starting_model


def test_a_checkpoint_records_its_features_and_newer_ones_are_refused(tmp_path):
    file = tmp_path / "model.safetensors"
    save_checkpoint(starting_model(TrainingConfig(), {}, appearance=0, trust=1), file)
    with safe_open(file, "pt") as stored:
        assert json.loads(stored.metadata()["config"])["features_version"] == FEATURES_VERSION
    newer = STGRN(ModelConfig())
    newer.config = ModelConfig(features_version=FEATURES_VERSION + 1)
    save_checkpoint(newer, file)
    with pytest.raises(InputError, match=r"version \d of the features.*Upgrade"):
        load_checkpoint(file)
